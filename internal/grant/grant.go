// Package grant decides the admitter's writes, which give out slots in two passes.
//
// The first pass labels the Machine. The second sees that label in the cache, and so every change to a Machine before
// it; it checks the budget against an uncached list of all grants, and only then moves the record out of Pending.
// Of two grants that race, the later always sees the earlier.
package grant

import (
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
)

// Work is what a decision made on cached objects leaves the admitter to do, and to read first.
type Work struct {
	// Any means that some request needs an answer.
	Any bool
	// LiveGrants asks for an uncached list of the grants. New ones alone need none: they are checked when confirmed.
	LiveGrants bool
	// LiveRules means that a grant is to be confirmed. A start is for good, so the limits too must be no older than it.
	LiveRules bool
	// FreshGates is for a new grant, and for a grant that a new leader finds before it has looked.
	FreshGates bool
}

// WorkFor looks through a decision's requests.
func WorkFor(decision admission.Decision) Work {
	var work Work
	for _, r := range decision.Requests {
		if needsAnswer(r) {
			work.Any, work.LiveRules = true, work.LiveRules || r.Granted
			work.LiveGrants = work.LiveGrants || r.Granted || mustBeTurnedDown(r)
			work.FreshGates = work.FreshGates || (decision.Needs.Any() && (!r.Granted || r.Provisional))
		}
	}
	return work
}

func needsAnswer(r *admission.Request) bool {
	return r.Record != nil && (r.Granted || r.Outcome == admission.Start || mustBeTurnedDown(r))
}

func mustBeTurnedDown(r *admission.Request) bool {
	return r.Outcome == admission.Wait && r.Record.Spec.Start == rebootv1.StartImmediately
}

// View is a cluster as the cache shows it, with the grants that the API server shows.
type View struct {
	admission.Objects
	cached, live map[string]string
}

// See lays a live list of the Machines that hold slots, which may be of any cluster, over cached objects. If
// Work asked for none, the list is nil.
func See(objects admission.Objects, granted []clusterv1.Machine) View {
	own := slices.DeleteFunc(slices.Clone(granted), func(m clusterv1.Machine) bool {
		return m.Namespace != objects.Cluster.Namespace || m.Spec.ClusterName != objects.Cluster.Name
	})
	view := View{Objects: objects, cached: grantsOf(objects.Machines), live: grantsOf(own)}
	view.Machines = admission.Overlay(objects.Machines, own...)
	return view
}

func grantsOf(machines []clusterv1.Machine) map[string]string {
	grants := map[string]string{}
	for i := range machines {
		if marks.Granted(&machines[i]) {
			grants[machines[i].Name] = machines[i].ResourceVersion + "/" + marks.Grantee(&machines[i])
		}
	}
	return grants
}

// caughtUp reports whether the cache shows a Machine's grant, or its lack of one, as the API server does. It goes
// by the version too, since the same request may have had a grant before.
func (v View) caughtUp(machine string) bool {
	return v.cached[machine] == v.live[machine]
}

// Answer is the writes for one request, each locked on the version in Request. Either may be nil. The record goes
// first, and the Machine only if that succeeds: it fails if another leader has confirmed the grant meanwhile.
type Answer struct {
	Request *admission.Request
	Record  *rebootv1.MachineReboot
	Machine *clusterv1.Machine
	// Event is to be emitted once the record is written.
	Event *lifecycle.Event
}

// Writes reports whether there is anything to write.
func (a Answer) Writes() bool {
	return a.Record != nil || a.Machine != nil
}

// Answers judges the requests again. One whose grant cannot be confirmed steps back for as long as backOff says.
func (v View) Answers(now time.Time, backOff func() time.Duration) []Answer {
	var answers []Answer
	for _, r := range admission.Decide(v.Objects, now).Requests {
		if needsAnswer(r) && v.caughtUp(r.Machine.Name) && admission.Paused(v.Cluster, r.Machine) == "" {
			answers = append(answers, AnswerTo(r, now, backOff()))
		}
	}
	return answers
}

// AnswerTo is for a request that was judged on objects which are up to date.
func AnswerTo(r *admission.Request, now time.Time, backOff time.Duration) Answer {
	a := Answer{Request: r}
	switch {
	case !needsAnswer(r):
	case mustBeTurnedDown(r):
		// The lifecycle takes back the grant of a finished record, if it has one.
		a.Record = lifecycle.TurnDown(r, now)
		a.Event = &lifecycle.Event{Warning: true, Reason: string(rebootv1.PhaseCancelled), Message: lifecycle.WhyTurnedDown(r)}
	case !r.Granted:
		a.Machine = r.Machine.DeepCopy()
		marks.Grant(a.Machine, r.Record.Name)
	case r.Outcome == admission.Start:
		a.Record, a.Event = lifecycle.Start(r, now), &lifecycle.Event{Reason: "Started", Message: "Admitted: the Machine holds a slot"}
	default:
		a.Record, a.Machine = lifecycle.StepBack(r, now.Add(backOff)), r.Machine.DeepCopy()
		marks.Release(a.Machine)
	}
	return a
}
