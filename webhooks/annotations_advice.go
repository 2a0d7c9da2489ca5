package webhooks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

// advice warns of an annotation that is not wrong, but will do nothing, or nothing yet. top is the
// object's own annotations, and byPolicy says why policies would hold up a reboot asked for at a time.
func (c annotationChange) advice(kind string, top place, now time.Time, byPolicy func(time.Time) []string) []string {
	switch {
	case !slices.Contains(rebootv1.UserAnnotations(), c.key):
		return []string{c.warning("is not a known key, and is ignored; the keys under %s are %s", rebootv1.KeyPrefix, knownKeys())}
	case c.key == rebootv1.MaxUnavailableAnnotation && c.place.reach != reachGroup:
		return []string{c.warning("is ignored here; put it in the metadata of a MachineDeployment or MachinePool, or use a RebootPolicy")}
	case c.place.reach == reachNone:
		return []string{c.warning("is ignored on a %s; put it on a Machine, MachineDeployment, MachinePool, control plane or Cluster", kind)}
	case c.key == rebootv1.FailuresAcknowledgedAtAnnotation:
		return c.acknowledgesAhead(now)
	case c.key != rebootv1.RequestedAtAnnotation:
		return nil
	case top.reach == reachNone:
		return c.waits(now, byPolicy, c.place)
	default:
		return c.waits(now, byPolicy, c.place, top)
	}
}

// acknowledgesAhead warns of a time that resumes nothing yet.
func (c annotationChange) acknowledgesAhead(now time.Time) []string {
	at, err := instant.Parse(c.value)
	if err != nil || !at.After(now) {
		return nil
	}
	return []string{c.warning("is in the future (%s), and has no effect until then; give the present time", prose.Time(at))}
}

// waits says why a request will not start at once, as far as policies and the annotations around it show.
func (c annotationChange) waits(now time.Time, byPolicy func(time.Time) []string, around ...place) []string {
	var warnings []string
	start := now
	if at, err := instant.Parse(c.value); err == nil && at.After(now) {
		start = at
		warnings = append(warnings, c.warning("is in the future, so it asks for no reboot before %s", prose.Time(at)))
	}
	if reason, held := holdIn(around); held {
		warnings = append(warnings, c.warning("reboots will wait until %s", prose.Because(rebootv1.HoldAnnotation+" is removed", reason)))
	}
	causes := byPolicy(start)
	for _, cause := range causes {
		warnings = append(warnings, c.warning("reboots will wait %s", cause))
	}
	// What the policies say has the window annotations in it.
	if wait := windowWait(start, around); wait != "" && len(causes) == 0 {
		warnings = append(warnings, c.warning("reboots will wait %s", wait))
	}
	return warnings
}

func holdIn(places []place) (string, bool) {
	for _, p := range places {
		if reason, held := p.annotations[rebootv1.HoldAnnotation]; held {
			return reason, true
		}
	}
	return "", false
}

// windowWait is empty if the windows are open at the start.
func windowWait(start time.Time, places []place) string {
	var calendar window.Calendar
	for _, p := range places {
		text, ok := p.annotations[rebootv1.WindowAnnotation]
		if !ok {
			continue
		}
		schedule, err := window.ParseSchedule(text)
		if err != nil {
			return "until " + p.path.Key(rebootv1.WindowAnnotation).String() + " can be read"
		}
		calendar.Schedules = append(calendar.Schedules, schedule)
	}
	switch next, opens := calendar.Next(start); {
	case !opens:
		return "for good, since the window annotations that apply are never open together"
	case next.Contains(start):
		return ""
	default:
		return "for the maintenance window, which next opens at " + prose.Time(next.Start)
	}
}

func knownKeys() string {
	return strings.ReplaceAll(strings.Join(rebootv1.UserAnnotations(), ", "), rebootv1.KeyPrefix, "")
}

func (c annotationChange) warning(format string, args ...any) string {
	return c.path().String() + ": " + fmt.Sprintf(format, args...)
}
