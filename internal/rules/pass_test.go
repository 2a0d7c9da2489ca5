package rules_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

type passSpec = rebootv1.RollingRebootSpec

func target(kind, name string) rebootv1.RollingTarget {
	return rebootv1.RollingTarget{Kind: kind, Name: name}
}

func compiled(s passSpec) *rules.Pass {
	pass, _ := rules.CompilePass(&rebootv1.RollingReboot{Spec: s})
	return pass
}

var _ = Describe("A RollingReboot", func() {
	md := target("MachineDeployment", "md")

	DescribeTable("has its target read as people type it", func(want rules.TargetKind, spellings ...string) {
		for _, kind := range spellings {
			pass := compiled(passSpec{Target: target(kind, " Prod-1\r\n")})
			Expect(pass.Errors).To(BeEmpty())
			Expect(pass.Target()).To(Equal(string(want)+" prod-1"), kind)
		}
	}, EntryDescription("%[1]s"),
		Entry(nil, rules.TargetCluster, "Cluster", "clusters", "cl", "clusters.cluster.x-k8s.io"),
		Entry(nil, rules.TargetDeployment, "MachineDeployment", " machinedeployments\r\n", "MD", "machine-deployment", "Machine Deployment"),
		Entry(nil, rules.TargetPool, "MachinePool", "mp", "machinepools.v1beta2.cluster.x-k8s.io"),
		Entry(nil, rules.TargetControlPlane, "ControlPlane", "control-plane", "KubeadmControlPlane", "kcp", "RKE2ControlPlanes"),
	)

	DescribeTable("is refused, by field and with a cure", func(s passSpec, path, words string) {
		Expect(compiled(s).Errors).To(ConsistOf(And(HaveField("Field", "spec."+path), HaveField("Detail", ContainSubstring(words)))))
	},
		Entry("for one Machine", passSpec{Target: target("Machine", "w1")}, "target.kind", "MachineReboot"),
		Entry("for a provider's Cluster", passSpec{Target: target("DockerCluster", "demo")}, "target.kind", "Cluster"),
		Entry("for another namespace", passSpec{Target: target("Cluster", "other/demo")}, "target.name", "same namespace"),
		Entry("for a selector that cannot be read", passSpec{Target: md, Selector: selector("a b", "c")}, "selector", "a b"),
		Entry("for a kernel that is no release", passSpec{Target: md, UntilKernel: "latest"}, "untilKernel", "uname -r"),
		Entry("for replacing a control plane", passSpec{Target: target("ControlPlane", "demo"), Action: "Replace"}, "action", "MachineDeployment"),
		Entry("for replacing a pool", passSpec{Target: target("MachinePool", "pool"), Action: "Replace"}, "action", "MachineDeployment"),
		Entry("for a method where nothing reboots", passSpec{Target: md, Action: "Replace", Method: &rebootv1.MethodChoice{Type: "Kexec"}}, "method", "leave one"),
	)

	It("is triggered at bootedBefore, which a move does not reset, or else at its creation", func() {
		pass := compiled(passSpec{Target: md})
		pass.CreationTimestamp = metav1.NewTime(at(9))
		Expect(pass.Origin().At).To(Equal(at(9)))
		pass.Spec.BootedBefore = new(metav1.NewTime(at(3)))
		Expect(pass.Origin().At).To(Equal(at(3)))
	})

	DescribeTable("shares a group with another", func(a, b rebootv1.RollingTarget, shares bool) {
		x, y := compiled(passSpec{Target: a}), compiled(passSpec{Target: b})
		Expect([]bool{x.Overlaps(y), y.Overlaps(x)}).To(HaveEach(shares))
	},
		Entry("over the whole Cluster", md, target("Cluster", "demo"), true),
		Entry("spelt otherwise", md, target("md", "MD"), true),
		Entry("that names the control plane by its Cluster", target("KubeadmControlPlane", "demo-cp"), target("ControlPlane", "demo"), true),
		Entry("not over another MachineDeployment", md, target("MachineDeployment", "other"), false),
		Entry("not over a pool of the same name", md, target("MachinePool", "md"), false),
	)
})
