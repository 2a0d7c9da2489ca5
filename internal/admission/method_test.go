package admission_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("Methods", func() {
	type method = rebootv1.MethodType
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 3)
		f.request("md-1")
	})
	byPolicy := func(m rebootv1.Method) { f.policy(spec{Method: &m}) }
	choose := func(m method) { f.Reboots[0].Spec.Method = &rebootv1.MethodChoice{Type: m} }
	clearance := func() admission.Clearance { return admission.Recheck(f.Objects, &f.Reboots[0], now) }
	onMetal := func() { f.machine("md-1").Spec.InfrastructureRef.Kind = "Metal3Machine" }
	hang := func() { f.node("md-1").Status.Conditions[0].Status = "Unknown" }
	inContainer := func() {
		f.machine("md-1").Spec.ProviderID, f.node("md-1").Spec.ProviderID = "docker:////md-1", "docker:////md-1"
	}

	DescribeTable("that a policy can use", func(arrange func(), reason string, usable ...string) {
		arrange()
		var started []string
		for _, m := range []method{"Signal", "Kexec", "Logind", "Command", "External", "Metal3", "Simulate"} {
			f.Policies = nil
			byPolicy(rebootv1.Method{Type: m, Command: []string{"reboot"}})
			if v := f.verdict("md-1"); v.Outcome == admission.Start {
				Expect(clearance().Method).To(Equal(m))
				started = append(started, string(m))
			} else {
				Expect(v).To(waitAs(reason))
			}
		}
		Expect(started).To(ConsistOf(usable))
	},
		Entry("on bare metal", onMetal, "", "Signal", "Kexec", "Logind", "Command", "External", "Metal3", "Simulate"),
		Entry("on other infrastructure", func() {}, "MethodUnavailable", "Signal", "Kexec", "Logind", "Command", "External", "Simulate"),
		Entry("on a hung node", func() { onMetal(); hang() }, "MachineNotReady", "External", "Metal3"),
		Entry("in a container", inContainer, "MethodUnavailable", "External", "Simulate"),
		Entry("on Windows", func() { onMetal(); f.node("md-1").Status.NodeInfo.OperatingSystem = "windows" }, "MethodUnavailable", "External", "Metal3"),
	)

	It("are Signal by default, and a request's own before a policy's", func() {
		Expect(clearance().Method).To(Equal(rebootv1.MethodSignal))
		byPolicy(rebootv1.Method{Type: "Kexec"})
		choose("Logind")
		Expect(clearance().Method).To(Equal(rebootv1.MethodLogind))
	})

	It("let no request delete its Machine", func() {
		choose("Replace")
		Expect(clearance().Method).To(Equal(rebootv1.MethodSignal))
	})

	It("let a request run only a policy's command", func() {
		choose("Command")
		Expect(f.verdict("md-1")).To(waitAs("MethodUnavailable", "method.command"))
		byPolicy(rebootv1.Method{Command: []string{"reboot"}})
		Expect(f.verdict("md-1")).To(be(admission.Start))
	})

	DescribeTable("let a request simulate only", func(arrange func()) {
		choose("Simulate")
		Expect(f.verdict("md-1")).To(waitAs("MethodUnavailable", "policy"))
		arrange()
		Expect(f.verdict("md-1")).To(be(admission.Start))
	},
		Entry("in a container", inContainer),
		Entry("where the policies do", func() { byPolicy(rebootv1.Method{Type: "Simulate"}) }),
	)

	It("take a simulated boot for the end of the one before", func() {
		stored.AdvanceLastBoot(f.machine("md-1"), stored.LastBoot{BootID: "boot-0+simulated-1"})
		Expect(f.verdict("md-1")).To(be(admission.None))
		f.Reboots[0].Spec.BootID = "boot-0+simulated-1"
		Expect(f.verdict("md-1")).To(be(admission.Start))
	})

	Describe("with a fallback", func() {
		BeforeEach(func() {
			onMetal()
			byPolicy(rebootv1.Method{Fallback: "Metal3"})
		})
		uses := func(m method, mayFallBack bool) OmegaMatcher {
			return And(HaveField("Method", m), HaveField("Fallback", mayFallBack))
		}

		It("use it once, after the first has had no effect", func() {
			Expect(clearance()).To(uses("Signal", true))
			stored.Progress{FellBack: true}.WriteTo(&f.Reboots[0])
			Expect(clearance()).To(uses("Metal3", false))
		})

		It("have none without a BareMetalHost, or once the policy takes it back", func() {
			stored.Progress{FellBack: true}.WriteTo(&f.Reboots[0])
			f.machine("md-1").Spec.InfrastructureRef.Kind = "AWSMachine"
			Expect(clearance()).To(uses("Signal", false))
			onMetal()
			byPolicy(rebootv1.Method{Fallback: "None"})
			Expect(clearance()).To(uses("Signal", false))
		})

		It("do not use it on a node that has gone silent since, and may be booting", func() {
			stored.Progress{FellBack: true}.WriteTo(&f.Reboots[0])
			hang()
			Expect(clearance().Obstacle.Reason).To(Equal("MachineNotReady"))
		})

		It("never follow a simulation with a power cycle", func() {
			choose("Simulate")
			Expect(clearance()).To(uses("Simulate", false))
		})

		It("power-cycle a silent node for remediation, and not for a planned reboot", func() {
			hang()
			Expect(f.verdict("md-1")).To(waitAs("MachineNotReady"))
			f.Reboots = nil
			f.handOver("md-1")
			f.remedy("md-1")
			Expect(f.verdict("md-1")).To(be(admission.Start))
			Expect(clearance()).To(uses("Metal3", false))
			f.node("md-1").Status.Conditions[0].Status = "False"
			Expect(clearance()).To(uses("Signal", true))
		})
	})
})
