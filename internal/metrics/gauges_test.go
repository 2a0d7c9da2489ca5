package metrics_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("The gauges", func() {
	const required = "required_since_timestamp_seconds"

	It("count each Machine once, and fall back to zero", func() {
		o := clusterOf(6)
		o.Reboots = append(o.Reboots, *recordOf("m2", rebootv1.PhasePending, stored.Progress{}))
		decision := admission.Decide(o, now)
		for i, need := range []detect.Finding{
			{State: detect.Needed, Since: ago(time.Minute)}, {State: detect.Needed, Since: ago(time.Hour)},
			{State: detect.UpToDate}, {State: detect.Off}, {State: detect.Stale}, {State: detect.Failed},
		} {
			decision.Verdicts[i].Need = need
		}
		fleet.Observe(o, decision)
		Expect(all("machines")).To(Equal(series{"reboot_required": 3, "unchecked": 1, "probe_stale": 1, "probe_failed": 1, "up_to_date": 0}))
		Expect(all("oldest_need_timestamp_seconds")).To(Equal(series{"": seconds(ago(time.Hour))}))
		Expect(all(required)).To(Equal(series{"": seconds(ago(time.Hour))}))

		observe(clusterOf(1))
		Expect(all("machines")).To(Equal(series{"reboot_required": 0, "unchecked": 1, "probe_stale": 0, "probe_failed": 0, "up_to_date": 0}))
		Expect(all("oldest_need_timestamp_seconds")).To(BeEmpty())
		Expect(all(required)).To(BeEmpty())
	})

	DescribeTable("say since when a reboot is required",
		func(arrange func(*admission.Objects)) {
			o := clusterOf(1)
			o.Reboots = append(o.Reboots, *recordOf("m0", rebootv1.PhaseCancelled, stored.Progress{QueuedAt: ago(9 * time.Hour)}))
			arrange(&o)
			observe(o)
			Expect(all(required)).To(Equal(series{"": seconds(ago(time.Hour))}))
			Expect(all("oldest_need_timestamp_seconds")).To(BeEmpty(), "that is for detection alone")
		},
		Entry("by an annotation that has no record yet", func(o *admission.Objects) {
			o.Cluster.Annotations = map[string]string{rebootv1.RequestedAtAnnotation: ago(time.Hour).Format(time.RFC3339)}
		}),
		Entry("by a record that a move has made anew", func(o *admission.Objects) {
			o.Reboots = append(o.Reboots, *recordOf("m0", rebootv1.PhasePending, stored.Progress{QueuedAt: ago(time.Hour)}))
		}),
		Entry("by a record that an undo has sent to the back of the queue", func(o *admission.Objects) {
			record := recordOf("m0", rebootv1.PhasePending, stored.Progress{QueuedAt: now})
			record.CreationTimestamp = metav1.NewTime(ago(time.Hour))
			o.Reboots = append(o.Reboots, *record)
		}),
		Entry("by a record that has failed", func(o *admission.Objects) {
			o.Reboots = append(o.Reboots, *recordOf("m0", rebootv1.PhaseFailed, stored.Progress{QueuedAt: ago(time.Hour)}))
		}),
	)

	It("count waiting Machines, not their requests, and take no reason from free text", func() {
		o := clusterOf(3)
		o.Machines[0].Annotations = map[string]string{rebootv1.HoldAnnotation: "ask Ops"}
		second := recordOf("m0", rebootv1.PhasePending, stored.Progress{})
		second.Name = "second"
		o.Reboots = append(o.Reboots, *recordOf("m0", rebootv1.PhasePending, stored.Progress{}), *second,
			*recordOf("m1", rebootv1.PhasePending, stored.Progress{GaveUp: true, Cause: stored.Cause{Reason: "Edited by hand"}}))
		observe(o)
		Expect(nonZero("machines_waiting")).To(Equal(series{rebootv1.HeldReason: 1, "Other": 1}))

		observe(clusterOf(3))
		Expect(all("machines_waiting")).To(And(HaveLen(len(rebootv1.WaitReasons())+1), HaveEach(BeZero())))
	})

	It("count those under way, with the earliest time in each phase", func() {
		o := clusterOf(4)
		o.Reboots = append(o.Reboots,
			*recordOf("m0", rebootv1.PhaseDraining, stored.Progress{Attempt: stored.Attempt{StartedAt: ago(time.Hour), DrainFrom: ago(time.Minute)}}),
			*recordOf("m1", rebootv1.PhaseDraining, stored.Progress{Attempt: stored.Attempt{StartedAt: ago(time.Hour), DrainFrom: ago(5 * time.Minute)}}),
			*recordOf("m2", rebootv1.PhaseFailed, stored.Progress{Attempt: stored.Attempt{StartedAt: ago(time.Hour), FailedAt: ago(time.Second)}}),
			*recordOf("gone", rebootv1.PhaseRebooting, stored.Progress{Attempt: stored.Attempt{BootFrom: ago(time.Hour)}}))
		observe(o)
		Expect(all("machines_under_way")).To(Equal(series{"Preparing": 0, "Draining": 2, "Rebooting": 0, "Verifying": 0, "Failed": 1}))
		Expect(all("phase_since_timestamp_seconds")).To(Equal(series{"Draining": seconds(ago(5 * time.Minute)), "Failed": seconds(ago(time.Second))}))

		observe(clusterOf(4))
		Expect(nonZero("machines_under_way")).To(BeEmpty())
		Expect(all("phase_since_timestamp_seconds")).To(BeEmpty())
	})

	It("count Machines by how they stand with their HostProfiles, and take no update in place for a reboot", func() {
		o := clusterOf(7)
		o.Profiles = []rebootv1.HostProfile{{ObjectMeta: metav1.ObjectMeta{Name: "p", Finalizers: []string{rebootv1.RestoreFinalizer}}}}
		wanting := func(action rebootv1.HostAction, age time.Duration) *stored.Wanted {
			return &stored.Wanted{Action: action, Changed: map[string]string{"p": "2"}, Since: ago(age)}
		}
		for i, state := range []stored.HostState{
			{Wanted: wanting(rebootv1.HostRestart, 9*time.Hour)},
			{Wanted: wanting(rebootv1.HostDrain, 9*time.Hour)},
			{Wanted: wanting(rebootv1.HostReboot, time.Hour)},
			{Wanted: wanting(rebootv1.HostNone, time.Hour), Last: stored.Result{Outcome: hostspec.RolledBack, Since: ago(time.Hour)}},
			{Applied: stored.Manifest{Revisions: map[string]string{"p": "2"}}},
			{Trouble: stored.Cause{Reason: "Edited by hand"}},
		} {
			state.WriteTo(&o.Machines[i])
		}
		updating := recordOf("m1", rebootv1.PhaseVerifying, stored.Progress{
			QueuedAt: ago(9 * time.Hour), Attempt: stored.Attempt{Action: rebootv1.HostDrain, UpdatedAt: ago(time.Minute)},
		})
		stored.Origin{Kind: rebootv1.TriggerHostProfile, At: ago(9 * time.Hour)}.WriteTo(updating)
		o.Reboots = append(o.Reboots, *updating)
		observe(o)
		Expect(nonZero("host_profile_machines")).To(Equal(series{"UpdatePending": 3, "UpdateFailed": 1, "UpToDate": 1, "Other": 1}))
		Expect(nonZero("machines")).To(Equal(series{"reboot_required": 1, "unchecked": 6}))
		Expect(all(required)).To(Equal(series{"": seconds(ago(time.Hour))}))
		Expect(all("phase_since_timestamp_seconds")).To(Equal(series{"Verifying": seconds(ago(time.Minute))}))

		observe(clusterOf(7))
		Expect(nonZero("host_profile_machines")).To(BeEmpty())
	})

	It("show kured, and go on doing so while the cluster cannot be read", func() {
		o := clusterOf(1)
		o.Kured = kured.Found{DaemonSets: []string{"kube-system/kured"}}
		observe(o)
		o.Kured = kured.Found{Unseen: "forbidden"}
		observe(o)
		o.Kured, o.Unreachable = kured.Found{}, true
		observe(o)
		Expect(all("kured_running")).To(Equal(series{"": 1}))

		observe(clusterOf(1))
		Expect(all("kured_running")).To(Equal(series{"": 0}))
	})

	It("give the next window although no reboot waits, and ask to be set again when any opens or closes", func() {
		const next = "next_window_timestamp_seconds"
		o := clusterOf(4)
		Expect(observe(o)).To(BeZero())
		for i, window := range []string{"10:00-11:00", "Sat", "Mon 22:00-23:00 Europe/Berlin"} {
			o.Machines[i].Annotations = map[string]string{rebootv1.WindowAnnotation: window}
		}
		Expect(observe(o)).To(BeTemporally("==", now.Add(30*time.Minute)))
		Expect(all(next)).To(Equal(series{"": seconds(time.Date(2027, 3, 1, 21, 0, 0, 0, time.UTC))}))

		By("leaving out a window that is open")
		o.Machines = o.Machines[:1]
		observe(o)
		Expect(all(next)).To(BeEmpty())

		By("passing over the windows that are frozen")
		freeze := rebootv1.Freeze{From: metav1.NewTime(ago(time.Hour)), Until: metav1.NewTime(now.Add(30 * time.Hour))}
		o.Policies = []rebootv1.RebootPolicy{{Spec: rebootv1.RebootPolicySpec{Freezes: []rebootv1.Freeze{freeze}}}}
		observe(o)
		Expect(all(next)).To(Equal(series{"": seconds(time.Date(2027, 3, 3, 10, 0, 0, 0, time.UTC))}))
	})
})
