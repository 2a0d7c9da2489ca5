package admission_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// replace has md-1 go, and its successor new-1 join.
func (f *fleet) replace(phase rebootv1.Phase) {
	const machine = "md-1"
	stored.Progress{Attempt: stored.Attempt{Method: "Replace"}}.WriteTo(f.turn(machine, phase))
	f.Machines = slices.DeleteFunc(f.Machines, func(m clusterv1.Machine) bool { return m.Name == machine })
	f.loseNode(machine)
	f.addMachines("new", 1, map[string]string{clusterv1.MachineDeploymentNameLabel: "md"}).joined("new-1", now)
}

var _ = Describe("Canaries", func() {
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 4)
		f.limit("100%")
		f.roll(passSpec{Canary: &rebootv1.Canary{Count: 2, SoakSeconds: 600}, Override: []rebootv1.Override{"Gates", "Budget"}})
	})

	It("go alone, whatever the pass overrides, until it has seen them soak", func() {
		Expect(f.starts()).To(Equal(machines{"md-1", "md-2"}))
		f.turn("md-1", "Succeeded")
		f.turn("md-2", "Draining")
		Expect(f.verdict("md-3")).To(waitAs("GateClosed", "canaries"))
		f.turn("md-2", "Succeeded")
		Expect(f.starts()).To(BeEmpty())
		stored.Pass{StartedAt: passStarted, SoakFrom: now}.WriteTo(&f.Passes[0])
		Expect(f.verdict("md-3")).To(And(waitAs("GateClosed"), HaveField("Until", now.Add(10*time.Minute))))
		stored.Pass{StartedAt: passStarted, SoakFrom: now, Soaked: true}.WriteTo(&f.Passes[0])
		Expect(f.starts()).To(Equal(machines{"md-3", "md-4"}))
	})

	It("are workers, if the pass has any", func() {
		f.addControlPlane(3)
		Expect(f.starts()).To(Equal(machines{"md-1", "md-2"}))
		f.Passes[0].Spec.Selector = inGroup(controlPlane)
		Expect(f.starts()).To(Equal(machines{"cp-1"}))
	})

	It("are not Machines that were done before the pass", func() {
		f.finish("md-1")
		Expect(f.starts()).To(Equal(machines{"md-2", "md-3"}))
	})

	It("keep a grant that is not confirmed yet", func() {
		passOrigin.WriteTo(f.grant("md-4"))
		Expect(f.starts()).To(Equal(machines{"md-1", "md-4"}))
	})

	It("include a replaced Machine whose record has yet to finish", func() {
		f.roll(passSpec{Action: "Replace", Canary: &rebootv1.Canary{Count: 1}})
		f.replace("Rebooting")
		Expect(f.starts()).To(BeEmpty())
	})
})

var _ = Describe("untilKernel", func() {
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 3)
		f.runs("6.1.0-9-amd64", "md-1")
		f.runs("6.1.0-28-amd64", "md-2")
		f.runs("6.10.0-1-amd64", "md-3")
		f.roll(passSpec{UntilKernel: "6.1.0-28"})
	})

	It("takes exactly the Machines that are behind, whenever they joined", func() {
		Expect(f.asked()).To(Equal(machines{"md-1"}))
		Expect(f.counts()).To(Equal(counts{Total: 3, Waiting: 1, Done: 2}))
		f.joined("md-1", now)
		Expect(f.asked()).To(Equal(machines{"md-1"}))
	})

	It("fails one that is still behind after its turn, and gives it no second", func() {
		f.turn("md-1", "Succeeded")
		Expect(f.asked()).To(BeEmpty())
		Expect(f.counts()).To(Equal(counts{Total: 3, Failed: 1, Done: 2}))
		Expect(f.decide().Passes[0].FirstFailure).To(And(ContainSubstring("md-1"), ContainSubstring("6.1.0-9-amd64")))
	})

	It("blames no kernel on an old copy of the Node, or in a move", func() {
		f.turn("md-1", "Succeeded")
		f.machine("md-1").Status.NodeInfo.BootID = "boot-1"
		Expect(f.decide().Passes[0].Failures).To(BeEmpty())
		f.move()
		Expect(f.decide().Passes[0].Failures).To(BeEmpty())
	})

	It("gives a turn to one that something else rebooted before the pass began", func() {
		stored.AdvanceLastBoot(f.machine("md-1"), stored.LastBoot{After: passStarted.Add(-time.Minute)})
		Expect(f.verdict("md-1")).To(be(admission.Start))
	})

	It("fails a replacement that is behind, and does not replace it again", func() {
		f.Passes[0].Spec.Action = rebootv1.ActionReplace
		f.replace("Succeeded")
		f.runs("6.1.0-9-amd64", "new-1")
		Expect(f.asked()).To(BeEmpty())
		Expect(f.counts()).To(Equal(counts{Total: 3, Failed: 1, Done: 2}))
		Expect(f.decide().Passes[0].FirstFailure).To(ContainSubstring("image"))
	})
})

var _ = Describe("Replace", func() {
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 2).addDeployment("other", 1)
		f.roll(passSpec{Action: "Replace"})
	})

	It("needs no kubelet, and is not satisfied by a reboot", func() {
		f.node("md-1").Status.Conditions[0].Status = "Unknown"
		f.finish("md-1")
		Expect(f.starts()).To(Equal(machines{"md-1"}))
		Expect(admission.Recheck(f.Objects, f.turn("md-1", "Draining"), now).Method).To(BeEquivalentTo("Replace"))
	})

	It("goes on, in any group, only once the replacement is Available", func() {
		f.replace("Succeeded")
		f.sicken("new-1")
		Expect(f.starts()).To(BeEmpty())
		Expect(f.verdict("other-1")).To(waitAs("RolloutInProgress", "MachineDeployment md"))
		Expect(f.counts()).To(Equal(counts{Total: 3, Waiting: 2, UnderWay: 1}))
		f.condition("new-1", clusterv1.MachineAvailableCondition, "True")
		Expect(f.starts()).To(Equal(machines{"md-2"}))
		Expect(f.counts()).To(Equal(counts{Total: 3, Waiting: 2, Done: 1}))
	})

	It("fails a replacement that is not Available within the boot timeout", func() {
		f.replace("Succeeded")
		f.sicken("new-1")
		timeout := f.decide().WakeAt
		Expect(timeout).To(Equal(now.Add(30 * time.Minute)))
		Expect(admission.Decide(f.Objects, timeout).Passes[0].Survey).To(And(
			HaveField("Counts", counts{Total: 3, Waiting: 2, Failed: 1}), HaveField("Failures", []string{"new-1"})))
	})
})
