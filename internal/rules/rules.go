package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

// Rules is everything that applies to a Machine at one time. Machines that are alike share one value.
type Rules struct {
	// Policies are those that select the Machine, and PolicyNames their names, both sorted by name.
	Policies    []*Policy
	PolicyNames []string
	// Paused, Held and Invalid are messages, empty where they do not apply.
	Paused, Held, Invalid string
	// Trigger is the latest requested-at that has passed, and NextTrigger the earliest time in an annotation
	// that has not.
	Trigger     Trigger
	NextTrigger time.Time
	// TriggerUnreadable means that a requested-at could not be read, so that Trigger may be too early.
	TriggerUnreadable bool
	// Acknowledged is the latest time before which failures no longer count.
	Acknowledged time.Time
	PodGates     []PodGate
	Settings     Settings

	now           time.Time
	schedules     []window.Schedule
	windowSources []string
	// openings are those that have been asked for, which are very few.
	openings []knownOpening
}

// Trigger is a requested-at annotation. It is zero if there is none.
type Trigger struct {
	At time.Time
	// Source names the object that carries it.
	Source string
}

// Source is an object whose annotations apply to a Machine.
type Source struct {
	// Name is how messages call it, such as "MachineDeployment md-0".
	Name        string
	Annotations map[string]string
}

func newRules(policies []*Policy, sources []Source, now time.Time) *Rules {
	r := &Rules{Policies: policies, Settings: merge(policies), now: now}
	for _, p := range policies {
		r.addPolicy(p)
	}
	for _, s := range sources {
		r.Held = cmp.Or(r.Held, Hold(s))
		r.addWindow(s)
		r.addTimes(s)
	}
	return r
}

// Lost returns the policies that have covered a request or a pass, and are not among those that do.
func Lost(covered, covering []string) []string {
	var lost []string
	for _, name := range covered {
		if !slices.Contains(covering, name) {
			lost = append(lost, name)
		}
	}
	return lost
}

// Hold words an object's hold annotation. It is empty if there is none.
func Hold(s Source) string {
	reason, held := s.Annotations[rebootv1.HoldAnnotation]
	if !held {
		return ""
	}
	return prose.Because("Held by the annotation on "+s.Name, reason)
}

// Unreadable words an annotation that cannot be parsed.
func Unreadable(s Source, key string, err error) string {
	return fmt.Sprintf("Annotation %s on %s cannot be read: %s", key, s.Name, prose.Text(err.Error()))
}

func (r *Rules) addPolicy(p *Policy) {
	name := "RebootPolicy " + p.Name
	r.PolicyNames = append(r.PolicyNames, p.Name)
	r.PodGates = append(r.PodGates, p.PodGates...)
	if p.Spec.Paused {
		r.Paused = cmp.Or(r.Paused, name+" is paused")
	}
	if len(p.Errors) > 0 {
		r.Invalid = cmp.Or(r.Invalid, name+" cannot be read: "+prose.Text(p.Errors.ToAggregate().Error()))
	}
	if p.Schedule != nil {
		r.schedules = append(r.schedules, p.Schedule)
		r.windowSources = append(r.windowSources, name)
	}
}

func (r *Rules) addWindow(s Source) {
	text, ok := s.Annotations[rebootv1.WindowAnnotation]
	if !ok {
		return
	}
	schedule, err := window.ParseSchedule(text)
	if err != nil {
		r.Invalid = cmp.Or(r.Invalid, Unreadable(s, rebootv1.WindowAnnotation, err))
		return
	}
	r.schedules = append(r.schedules, schedule)
	r.windowSources = append(r.windowSources, s.Name)
}

func (r *Rules) addTimes(s Source) {
	requested, readable := r.passed(s, rebootv1.RequestedAtAnnotation)
	if r.TriggerUnreadable = r.TriggerUnreadable || !readable; requested.After(r.Trigger.At) {
		r.Trigger = Trigger{At: requested, Source: s.Name}
	}
	// Nobody can acknowledge a failure that has yet to happen, and a mistyped year must not switch maxFailures off.
	if acknowledged, _ := r.passed(s, rebootv1.FailuresAcknowledgedAtAnnotation); acknowledged.After(r.Acknowledged) {
		r.Acknowledged = acknowledged
	}
}

// passed returns the time in an annotation if that has passed, and otherwise zero. It notes one that is still to come,
// or cannot be read.
func (r *Rules) passed(s Source, key string) (at time.Time, readable bool) {
	text, given := s.Annotations[key]
	if !given {
		return time.Time{}, true
	}
	switch at, err := instant.Parse(text); {
	case err != nil:
		r.Invalid = cmp.Or(r.Invalid, Unreadable(s, key, err))
		return time.Time{}, false
	case at.After(r.now):
		r.NextTrigger = Earliest(r.NextTrigger, at)
		return time.Time{}, true
	default:
		return at, true
	}
}

// Earliest returns the earlier of two times, where the zero time means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
