package profilestatus_test

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profilestatus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

func TestProfileStatus(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Profile status")
}

var _ = Describe("A profile that two of three Machines have", func() {
	now := time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
	var p *rebootv1.HostProfile
	var f profilestatus.Facts
	var applied stored.Manifest

	onRack := func(name, rack string) *rebootv1.HostProfile {
		return &rebootv1.HostProfile{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{}}, Spec: rebootv1.HostProfileSpec{
			MachineSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"rack": rack}},
			Kubelet:         &rebootv1.HostKubelet{ExtraArgs: map[string]string{"v": "2"}},
		}}
	}
	facts := func() profilestatus.Facts {
		compiled, _ := profile.Compile(p)
		f.Profile = compiled.Resolve(nil)
		return f
	}
	ready := func(reason, message string, upToDate, machines int) {
		GinkgoHelper()
		status, _ := facts().Status()
		Expect(status.Conditions).To(ConsistOf(SatisfyAll(HaveField("Reason", reason), HaveField("Message", MatchRegexp(message)))))
		ready := status.Conditions[0].Status == metav1.ConditionTrue
		Expect(ready).To(Equal(reason == rebootv1.UpToDateReason))
		Expect([]int{int(status.UpToDateMachines), int(status.Machines)}).To(Equal([]int{upToDate, machines}))

		p.Status = *status.DeepCopy()
		later := facts()
		later.Machines, later.Now = slices.Clone(f.Machines), now.Add(time.Second)
		slices.Reverse(later.Machines)
		again, _ := later.Status()
		Expect(again).To(Equal(status), "nothing has changed")
	}
	fail := func(revision string) {
		stored.Rollout{Failed: []stored.Trial{{Revision: revision, Machine: "a1", At: now.Add(-time.Hour), Message: "kubelet.service failed"}}}.WriteTo(p)
	}

	BeforeEach(func() {
		p = onRack("p", "a")
		f = profilestatus.Facts{Now: now, Clusters: []clusterv1.Cluster{{ObjectMeta: metav1.ObjectMeta{Name: "c"}}}}
		desired, _ := profile.Merge([]*profile.Resolved{facts().Profile})
		applied = desired.Manifest
		for _, name := range []string{"a1", "a2", "b1"} {
			m := clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"rack": name[:1]}}, Spec: clusterv1.MachineSpec{ClusterName: "c"}}
			if name != "b1" {
				stored.HostState{Applied: applied}.WriteTo(&m)
			}
			f.Machines = append(f.Machines, m)
		}
	})

	It("is ready, and says so if it selects none", func() {
		ready(rebootv1.UpToDateReason, "^$", 2, 2)
		Expect(p.Status.Revision).To(Equal(applied.Revisions["p"]))
		f.Machines = nil
		ready(rebootv1.UpToDateReason, "selects no Machine", 0, 0)
	})

	It("waits for a change, and says what holds that up", func() {
		p.Spec.Kubelet.ExtraArgs["v"] = "3"
		ready(rebootv1.UpdatePendingReason, "revision: a1, a2. .*HostProfileUpToDate", 0, 2)
		stored.HostState{Trouble: stored.Cause{Reason: rebootv1.InvalidProfileReason, Message: "HostProfile q cannot be used"}}.WriteTo(&f.Machines[1])
		ready(rebootv1.UpdatePendingReason, "Machine a2 waits: HostProfile q", 0, 2)
		p.Spec.Paused = true
		ready(rebootv1.UpdatePendingReason, "is paused", 0, 2)
	})

	It("waits for a Machine that it no longer selects, but not for one that is being deleted", func() {
		f.Machines[0].Labels = nil
		ready(rebootv1.UpdatePendingReason, "^Yet to be put back: a1", 1, 1)
		f.Machines[0].DeletionTimestamp = &metav1.Time{Time: now}
		ready(rebootv1.UpToDateReason, "^$", 1, 1)
	})

	It("reports its own drift, and no other profile's", func() {
		applied.Items["file:/q"] = stored.Item{Profile: "q"}
		stored.HostState{Applied: applied, Drift: stored.Drift{Host: []string{"file:/q"}}}.WriteTo(&f.Machines[0])
		ready(rebootv1.UpToDateReason, "^$", 2, 2)
		stored.HostState{Applied: applied, Drift: stored.Drift{Host: []string{hostspec.ArgKey}}}.WriteTo(&f.Machines[0])
		ready(rebootv1.DriftedReason, ": a1. .*retry-at", 1, 2)
		stored.HostState{Applied: applied, Lost: true}.WriteTo(&f.Machines[1])
		ready(rebootv1.DriftedReason, ": a1, a2", 0, 2)
	})

	It("reports a stopped revision until retry-at has passed", func() {
		p.Spec.Kubelet.ExtraArgs["v"] = "bad"
		fail(facts().Profile.Revision)
		p.Annotations[rebootv1.RetryAtAnnotation] = "2027-03-01T13:00:00Z"
		ready(rebootv1.RevisionStoppedReason, "Machine a1 at 2027-03-01T11:00:00Z.*kubelet.service failed. Change the profile .*retry-at", 0, 2)
		_, f.Now = facts().Status()
		Expect(f.Now).To(Equal(now.Add(time.Hour)))
		status, next := facts().Status()
		Expect(status.Conditions[0].Reason).To(Equal(rebootv1.UpdatePendingReason))
		Expect(next).To(BeZero())
	})

	It("says what cannot be read", func() {
		p.Annotations[rebootv1.RetryAtAnnotation] = "now"
		ready(rebootv1.InvalidProfileReason, "retry-at", 2, 2)
		p.Spec.Kubelet.ExtraArgs["config"] = "/a"
		ready(rebootv1.InvalidProfileReason, `extraArgs\[config\]`, 0, 2)
		Expect(p.Status.Revision).To(BeEmpty())
	})

	It("conflicts with another only on a Machine that both select", func() {
		f.Profiles = []rebootv1.HostProfile{*p, *onRack("q", "b")}
		ready(rebootv1.UpToDateReason, "^$", 2, 2)
		f.Profiles[1].Spec.MachineSelector = nil
		ready(rebootv1.ProfileConflictReason, "Machine a1, HostProfiles p and q both claim the kubelet's flag v", 2, 2)
		f.Profiles[1].DeletionTimestamp = &metav1.Time{Time: now}
		ready(rebootv1.UpToDateReason, "^$", 2, 2)
	})

	It("says that profiles are off", func() {
		f.Off = true
		ready(rebootv1.ProfilesOffReason, "--host-profiles=false", 2, 2)
	})

	It("once deleted, waits for each Machine that has it, may have it or cannot say", func() {
		p.DeletionTimestamp = &metav1.Time{Time: now}
		ready(rebootv1.RestoringReason, "put back: a1, a2", 0, 0)
		fail(stored.Removal(applied.Revisions["p"]))
		ready(rebootv1.RevisionStoppedReason, "^Taking the profile back failed on Machine a1", 0, 0)

		Expect(profilestatus.Released(p, f.Machines)).To(BeFalse())
		other := f.Machines[2:]
		Expect(profilestatus.Released(p, other)).To(BeTrue())
		stored.HostState{Update: &stored.Update{Target: applied}}.WriteTo(&other[0])
		Expect(profilestatus.Released(p, other)).To(BeFalse())
		other[0].Annotations[rebootv1.HostProfileAnnotation] = "{"
		Expect(profilestatus.Released(p, other)).To(BeFalse())
	})

	It("takes its turn from a Machine that is gone, but not from one that a move has yet to bring", func() {
		stored.Rollout{Turn: "a1"}.WriteTo(p)
		Expect(facts().LostTurn()).To(BeEmpty())
		f.Machines = f.Machines[1:]
		Expect(facts().LostTurn()).To(Equal("a1"))
		f.Clusters[0].Spec.Paused = new(true)
		Expect(facts().LostTurn()).To(BeEmpty())
		f.Clusters = nil
		Expect(facts().LostTurn()).To(BeEmpty())
	})
})
