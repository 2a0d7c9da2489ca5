package metrics_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// story is the writes to one record, as a manager makes them.
type story struct {
	record   *rebootv1.MachineReboot
	progress stored.Progress
	origin   stored.Origin
	now      time.Time
}

func queued(origin stored.Origin) *story {
	s := &story{progress: stored.Progress{QueuedAt: now}, origin: origin, now: now}
	s.record = recordOf("m0", rebootv1.PhasePending, s.progress)
	return s
}

// after writes a phase some seconds later, and notes the time in each of the fields.
func (s *story) after(seconds int, phase rebootv1.Phase, fields ...*time.Time) {
	s.now = s.now.Add(time.Duration(seconds) * time.Second)
	for _, field := range fields {
		*field = s.now
	}
	next := recordOf("m0", phase, s.progress)
	s.origin.WriteTo(next)
	fleet.Wrote(demo, s.record, next, s.now)
	s.record = next
}

func (s *story) untilRebooting() {
	s.after(100, rebootv1.PhasePreparing, &s.progress.Attempt.StartedAt)
	s.after(2, rebootv1.PhaseDraining, &s.progress.Attempt.DrainFrom)
	s.after(30, rebootv1.PhaseRebooting, &s.progress.Attempt.BootFrom)
}

func (s *story) undo() {
	s.progress.Attempt = stored.Attempt{}
	s.after(1000, rebootv1.PhasePending, &s.progress.QueuedAt)
}

var _ = Describe("The counters", func() {
	const results, waits, phases = "results_total", "wait_duration_seconds", "phase_duration_seconds"

	It("take a change that the host has rolled back for a failure", func() {
		s := queued(stored.Origin{Kind: rebootv1.TriggerHostProfile, At: now})
		s.after(100, rebootv1.PhasePreparing, &s.progress.Attempt.StartedAt)
		s.progress.Cause.Reason = rebootv1.UpdateFailedReason
		s.after(30, rebootv1.PhaseCancelled)
		Expect(nonZero(results)).To(Equal(series{"failed host-profile": 1}))
	})

	It("start at zero, so that the first event is an increase", func() {
		observe(clusterOf(0))
		for name, count := range map[string]int{"probes_total": 3, "notifications_total": 3, results: 30, waits: 1, phases: 4} {
			Expect(all(name)).To(And(HaveLen(count), HaveEach(BeZero())), name)
		}
	})

	It("count probes under three labels, whatever a node answers", func() {
		for _, answer := range []helper.Answer{helper.Yes, helper.No, helper.Unknown, "perhaps"} {
			fleet.Probed(demo, answer)
		}
		Expect(all("probes_total")).To(Equal(series{"yes": 1, "no": 1, "unknown": 2}))
	})

	It("count notifications", func() {
		fleet.Notified(demo, "failed")
		Expect(all("notifications_total")).To(Equal(series{"sent": 0, "failed": 1, "dropped": 0}))
	})

	It("time each step of a success, whatever else is written meanwhile", func() {
		s := queued(stored.Origin{Kind: rebootv1.TriggerDetection, At: now})
		s.untilRebooting()
		s.after(40, rebootv1.PhaseRebooting)
		s.after(50, rebootv1.PhaseVerifying, &s.progress.Attempt.BootedAt)
		s.after(7, rebootv1.PhaseSucceeded)
		s.after(1, rebootv1.PhaseSucceeded)
		Expect(nonZero(results)).To(Equal(series{"succeeded detection": 1}))
		Expect(all(waits)).To(Equal(series{"": 100}))
		Expect(all(phases)).To(Equal(series{"Preparing": 2, "Draining": 30, "Rebooting": 90, "Verifying": 7}))
	})

	It("count an attempt's failure once, and time nothing after it", func() {
		s := queued(stored.Origin{})
		s.untilRebooting()
		s.progress.Attempt.Failure = stored.FailureBoot
		s.after(1800, rebootv1.PhaseFailed)
		s.after(60, rebootv1.PhaseVerifying, &s.progress.Attempt.BootedAt)
		s.after(900, rebootv1.PhaseFailed)
		s.after(60, rebootv1.PhaseVerifying)
		s.after(1, rebootv1.PhaseSucceeded)
		Expect(nonZero(results)).To(Equal(series{"failed request": 1, "succeeded request": 1}))
		Expect(nonZero(phases)).To(Equal(series{"Preparing": 2, "Draining": 30}))
	})

	It("leave out a phase that was undone, and count giving up as a failure", func() {
		s := queued(stored.Origin{Kind: "edited by hand"})
		s.untilRebooting()
		s.undo()
		s.untilRebooting()
		s.progress.GaveUp = true
		s.undo()
		s.after(5, rebootv1.PhaseCancelled)
		Expect(nonZero(results)).To(Equal(series{"undone request": 1, "failed request": 1, "cancelled request": 1}))
		Expect(all(waits)).To(Equal(series{"": 200}))
		Expect(nonZero(phases)).To(Equal(series{"Preparing": 4, "Draining": 60}))
	})

	It("do not take a request whose boot another has ended for a reboot", func() {
		queued(stored.Origin{}).after(10, rebootv1.PhaseSucceeded)
		Expect(nonZero(results)).To(Equal(series{"superseded request": 1}))
		Expect(nonZero(waits)).To(BeEmpty())
	})

	It("take no duration from a time that is lost, or that another manager's clock put in the future", func() {
		s := queued(stored.Origin{})
		s.after(-5, rebootv1.PhasePreparing)
		s.after(10, rebootv1.PhaseDraining)
		Expect(nonZero(waits)).To(BeEmpty())
		Expect(nonZero(phases)).To(BeEmpty())
	})
})
