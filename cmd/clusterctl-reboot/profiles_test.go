package main_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("plan with HostProfiles", func() {
	var f *fleet
	var profile *rebootv1.HostProfile
	want := func(machine string, action rebootv1.HostAction) {
		since := ago(time.Hour).Time
		stored.HostState{Wanted: &stored.Wanted{Action: action, Changed: map[string]string{"dense": "2"}, Since: since}}.WriteTo(f.machines[machine])
		if action != rebootv1.HostNone {
			record := f.reboot(machine, rebootv1.PhasePending)
			stored.Origin{Kind: rebootv1.TriggerHostProfile, At: since}.WriteTo(record)
		}
	}
	say := func(machine, reason string) {
		status := &f.machines[machine].Status
		status.Conditions = append(status.Conditions, metav1.Condition{Type: rebootv1.HostProfileUpToDateCondition, Reason: reason, Message: "because"})
	}
	tell := func(machine string, message OmegaMatcher) OmegaMatcher {
		return ContainElement(And(HaveField("Name", machine), HaveField("Message", message)))
	}
	asking := summary{"Start": "w1", "BudgetExhausted": "w2"}
	BeforeEach(func() {
		f = newFleet("shop", "prod")
		want("w1", rebootv1.HostRestart)
		want("w2", rebootv1.HostReboot)
		want("w3", rebootv1.HostNone)
		say("w3", rebootv1.UpdatePendingReason)
		profile = &rebootv1.HostProfile{TypeMeta: ourType("HostProfile"), ObjectMeta: f.meta("dense")}
		profile.UID, profile.Finalizers = "stored", []string{rebootv1.RestoreFinalizer}
	})

	It("tells an update in place from a reboot, and passes on the manager's word on a change that needs no slot", func() {
		f.extras = append(f.extras, profile)
		verdicts := plan(f.String())
		Expect(summarize(verdicts)).To(Equal(asking))
		Expect(verdicts).To(And(
			tell("w1", And(HavePrefix("Update in place: "), Not(ContainSubstring("not checked")))),
			tell("w2", HavePrefix("No slot is free")),
			tell("w3", HaveSuffix("UpdatePending: because")),
			tell("w4", Equal("Nothing asks for a reboot")),
		))
	})

	It("does not take a change for withdrawn because the input lacks its profile", func() {
		verdicts := plan(f.String())
		Expect(summarize(verdicts)).To(Equal(asking))
		Expect(verdicts).To(tell("w1", HaveSuffix("not checked: pause and failures of HostProfile dense (missing from the input)")))
	})

	It("judges by a draft, and says that it does not plan its content", func() {
		profile.UID, profile.Finalizers = "", nil
		f.extras = append(f.extras, profile)
		verdicts := plan(f.String())
		Expect(summarize(verdicts)).To(Equal(asking))
		Expect(verdicts).To(tell("w4", ContainSubstring("not checked: what the draft HostProfile dense would change")))
	})

	DescribeTable("starts nothing", func(change func()) {
		f.extras = append(f.extras, profile)
		change()
		Expect(summarize(plan(f.String()))).To(BeEmpty())
	},
		Entry("for a paused profile", func() { profile.Spec.Paused = true }),
		Entry("for a stopped revision", func() {
			stored.Rollout{Failed: []stored.Trial{{Revision: "2", At: ago(time.Minute).Time}}}.WriteTo(profile)
		}),
		Entry("where the manager has them off", func() { say("w1", rebootv1.ProfilesOffReason) }),
	)

	read := func(kind, metadata, spec string) result {
		return run(f.String()+`{"apiVersion": "reboot.cluster.x-k8s.io/v1alpha1", "kind": "`+kind+`", "metadata": {"name": "dense"`+metadata+`}, "spec": `+spec+`}`, "plan", "-f", "-")
	}
	DescribeTable("refuses", func(kind, metadata, spec, cause string) {
		Expect(read(kind, metadata, spec)).To(refused(cause))
	},
		EntryDescription("%[4]s"),
		Entry(nil, "HostProfiles", "", `{}`, "did you mean HostProfile?"),
		Entry(nil, "HostProfile", "", `{"kubelet": {"nodeLables": {}}}`, `unknown field "spec.kubelet.nodeLables"`),
		Entry(nil, "HostProfile", "", `{"kubelet": {"config": {"maxpods": 200}}}`, "write maxPods"),
		Entry(nil, "HostProfile", "", `{"files": [{"path": "etc/motd", "content": ""}]}`, "spec.files[0].path"),
		Entry(nil, "HostProfile", "", `{"files": [{"path": "/etc/motd", "content": "", "mode": 420}]}`, "mode must be text in quotes"),
		Entry(nil, "HostProfile", "", `{"units": [{"name": "a.service", "action": "Reload"}]}`, "spec.units[0].action"),
		Entry(nil, "HostProfile", `, "annotations": {"reboot.cluster.x-k8s.io/retry-at": "soon"}`, `{}`, "retry-at"),
	)

	It("only warns of a bad one that a cluster holds, and of annotations that do nothing on a profile", func() {
		const annotations = `, "uid": "stored", "annotations": {"reboot.cluster.x-k8s.io/retry-at": "2027-03-01T00:00:00Z"`
		Expect(read("HostProfile", annotations+"}", `{"minimumAction": "drain"}`)).To(And(HaveField("ExitCode", 0), HaveField("Stderr", "")))
		Expect(read("HostProfile", annotations+`, "reboot.cluster.x-k8s.io/hold": ""}`, `{"files": [{"path": "motd"}]}`)).To(And(
			HaveField("ExitCode", 0), HaveField("Stderr", And(ContainSubstring("must be absolute"), ContainSubstring(`hold" has no effect`)))))
	})
})
