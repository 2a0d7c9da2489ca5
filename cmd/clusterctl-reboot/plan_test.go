package main_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const (
	samples     = "../../config/samples"
	sampleFleet = samples + "/plan/fleet.yaml"
)

// about matches verdicts in which that of one Machine has a message with all the parts.
func about(name string, parts ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Name", name)}
	for _, part := range parts {
		matchers = append(matchers, HaveField("Message", ContainSubstring(part)))
	}
	return ContainElement(And(matchers...))
}

var _ = Describe("plan", func() {
	var f *fleet
	BeforeEach(func() { f = newFleet("shop", "prod") })

	It("judges the samples", func() {
		Expect(summarize(plan("", "-f", sampleFleet))).To(Equal(
			summary{"Start": "md-0-f6m2c", "BudgetExhausted": "cp-k2v7n md-0-n9j5w", "Held": "md-0-x7k2p"}))
		Expect(plan("", "-f", sampleFleet, "--at", "2027-03-27T12:00:00Z")).To(about("md-0-f6m2c", "opens at 2027-03-29T20:00:00Z"))
		Expect(run("", "plan", "-f", sampleFleet, "-f", samples)).To(And(printed(Not(ContainSubstring("InvalidPolicy"))),
			HaveField("Stderr", MatchRegexp(`^(Warning: RollingReboot \S+ has no effect: .*\n)*$`))))
	})

	It("prints JSON of a fixed shape", func() {
		f.remove("cp1", "cp2", "cp3", "w3", "w4", "w5", "w6")
		f.deployment.Spec.Replicas = new(int32(2))
		f.reboot("w1", "").Spec.Reason = "<firmware>"
		Expect(run(f.String(), "plan", "-f", "-", "-o", "json")).To(printed(MatchJSON(`{"machines": [
			{"namespace": "shop", "name": "w1", "verdict": "Start", "reason": "", "message": "Requested by MachineReboot reboot-0: <firmware>"},
			{"namespace": "shop", "name": "w2", "verdict": "None", "reason": "", "message": "Nothing asks for a reboot"}]}`)))
		Expect(run(f.String(), "plan", "-f", "-", "-o", "json", "--forecast", "--at", "2027-03-26T00:00:00Z")).To(printed(MatchJSON(`{"machines": [
			{"namespace": "shop", "name": "w1", "verdict": "Start", "reason": "", "message": "Requested by MachineReboot reboot-0: <firmware>",
			 "forecast": {"start": "2027-03-26T00:00:00Z", "end": "2027-03-26T00:10:00Z", "assumed": true}},
			{"namespace": "shop", "name": "w2", "verdict": "None", "reason": "", "message": "Nothing asks for a reboot"}]}`)))
	})

	It("prints a table that text from a file cannot break", func() {
		f.reboot("w1", "")
		f.machines["w1"].Annotations[rebootv1.HoldAnnotation] = "disk\tswap\n\x1b[2J"
		f.machines["w2"].Name = "w2\n\x1b[2J"
		table := run(f.String(), "plan", "-f", "-").Stdout
		Expect(table).To(MatchRegexp(`^NAMESPACE +CLUSTER +MACHINE +VERDICT +REASON +MESSAGE\n`))
		Expect(table).To(MatchRegexp(`\nshop +prod +w1 +Wait +Held +.*disk swap`))
		Expect(table).NotTo(ContainSubstring("\x1b"))
		Expect(strings.Count(table, "\n")).To(Equal(1 + len(f.machines)))
	})

	It("reads files and standard input together, and lets the later version count", func() {
		request(f.deployment)
		policy := f.policy("maxUnavailable: 1")
		draft := filepath.Join(GinkgoT().TempDir(), "a, b.yaml")
		text := "apiVersion: reboot.cluster.x-k8s.io/v1alpha1\r\nkind: RebootPolicy\r\nmetadata: {name: " + policy.Name + "}\r\nspec: {maxUnavailable: 2}\r\n"
		Expect(os.WriteFile(draft, []byte(text), 0o600)).To(Succeed())
		Expect(summarize(plan(f.String(), "-f", draft))).To(Equal(twoStart))
	})

	Describe("with several clusters", func() {
		var bank *fleet
		BeforeEach(func() {
			bank = newFleet("bank", "prod")
			request(f.machines["w1"], bank.machines["w1"])
		})
		verdictsOfW1 := func(args ...string) (found []string) {
			for _, v := range plan(f.String()+bank.String(), args...) {
				if v.Name == "w1" {
					found = append(found, v.Namespace+" "+v.Verdict)
				}
			}
			return found
		}

		It("gives each namespace its own budget", func() {
			Expect(verdictsOfW1()).To(Equal([]string{"bank Start", "shop Start"}))
			Expect(verdictsOfW1("-n", "shop")).To(Equal([]string{"shop Start"}))
		})
		It("gives each cluster of a namespace its own budget", func() {
			test := newFleet("shop", "test")
			test.controlPlane, test.deployment, test.machines = nil, nil, map[string]*clusterv1.Machine{}
			request(test.addMachine("t1", "app", "standalone"))
			Expect(summarize(plan(f.String() + test.String()))).To(Equal(summary{"Start": "t1 w1"}))
		})
		It("tells Nodes of one name apart by provider ID", func() {
			bank.nodes["w1"].Annotations[rebootv1.HoldAnnotation] = "audit"
			Expect(verdictsOfW1()).To(Equal([]string{"bank Wait", "shop Start"}))
		})
		It("tells Nodes of one provider ID apart by Cluster API's annotations", func() {
			for _, site := range []*fleet{f, bank} {
				site.machines["w1"].Spec.ProviderID, site.nodes["w1"].Spec.ProviderID = "byoh://w1", "byoh://w1"
				site.nodes["w1"].Annotations[clusterv1.ClusterNamespaceAnnotation] = site.namespace
			}
			bank.nodes["w1"].Annotations[rebootv1.HoldAnnotation] = "audit"
			Expect(verdictsOfW1()).To(Equal([]string{"bank Wait", "shop Start"}))
		})
	})

	Describe("with objects missing", func() {
		BeforeEach(func() { request(f.machines["w1"]) })

		It("judges what it can, and lists the rest", func() {
			f.policy(`gates: {unhealthyNodeConditions: [{type: CephRecovering, status: "True"}]}`)
			Expect(plan(f.String())).NotTo(ContainElement(HaveField("Message", ContainSubstring("not checked"))))

			f.cluster, f.controlPlane, f.deployment, f.nodes = nil, nil, nil, nil
			verdicts := plan(f.String())
			Expect(summarize(verdicts)).To(Equal(summary{"Start": "w1"}))
			Expect(verdicts).To(about("w1", "not checked: unhealthyNodeConditions", "Cluster prod", "MachineDeployment md-0", "of Nodes"))
			Expect(verdicts).To(about("cp1", "not checked", "the control plane"))
			table := run(f.String(), "plan", "-f", "-").Stdout
			Expect(strings.Count(table, "In shop/prod, not checked: size, rollout and annotations of MachineDeployment md-0")).To(Equal(1))
		})

		DescribeTable("starts nothing that a clusterSelector may forbid",
			func(spec string, want summary) {
				f.cluster = nil
				f.policy(spec)
				Expect(summarize(plan(f.String()))).To(Equal(want))
			},
			Entry(nil, "clusterSelector: {matchLabels: {env: prod}}", summary{"InvalidPolicy": "w1"}),
			Entry(nil, "paused: true, clusterSelector: {matchExpressions: [{key: env, operator: DoesNotExist}]}", summary{"InvalidPolicy": "w1"}),
			Entry(nil, "clusterSelector: {matchLabels: {env: prod}}, machineSelector: {matchLabels: {gpu: a100}}", summary{"Start": "w1"}),
			Entry(nil, "paused: true, clusterSelector: {}", summary{"Paused": "w1"}),
		)

		It("finds the control plane through its Machines", func() {
			f.cluster = nil
			request(f.machines["cp1"])
			f.controlPlane.Annotations[rebootv1.HoldAnnotation] = "etcd restore"
			Expect(plan(f.String())).To(about("cp1", "etcd restore"))
		})

		It("takes the size of the control plane from its own object", func() {
			request(f.machines["cp1"])
			f.controlPlane, f.cluster.Status.ControlPlane = nil, nil
			Expect(plan(f.String() + `{"apiVersion": "controlplane.cluster.x-k8s.io/v1alpha3", "kind": "TalosControlPlane",
				"metadata": {"name": "cp"}, "spec": {"replicas": 5}}`)).To(about("cp1", "to reach 5"))
		})
	})

	It("warns of objects that can have no effect", func() {
		f.policy("").Namespace = "bank"
		f.reboot("w7", "")
		f.nodes["w1"].Spec.ProviderID = ""
		Expect(run(f.String(), "plan", "-f", "-")).To(And(HaveField("ExitCode", 0), HaveField("Stderr", And(
			ContainSubstring("RebootPolicy bank/policy-0 has no effect"),
			ContainSubstring(`no Machine "w7"`),
			ContainSubstring("Node w1 has no effect"),
		))))
	})

	DescribeTable("exits 1 on bad input",
		func(stdin, cause string, args ...string) {
			Expect(run(stdin, append([]string{"plan"}, args...)...)).To(refused(cause))
		},
		Entry("no file", "", "give the objects with -f"),
		Entry("a file with no -f", "", "put -f before each file", sampleFleet),
		Entry("a file that is not there", "", "absent.yaml: no such file", "-f", "absent.yaml"),
		Entry("a directory of other things", "", "has no .yaml", "-f", "."),
		Entry("nothing", "", "no Cluster API Machines", "-f", "-"),
		Entry("only a policy", "", "no Cluster API Machines", "-f", samples+"/rebootpolicy.yaml"),
		Entry("another namespace", "", `namespace "bank"`, "-f", sampleFleet, "-n", "bank"),
		Entry("a time with no zone", "", "has no zone", "-f", sampleFleet, "--at", "2027-03-26 01:00"),
		Entry("a misspelt field", "{apiVersion: reboot.cluster.x-k8s.io/v1alpha1, kind: RebootPolicy, metadata: {name: p}, spec: {window: [Sat]}}",
			`stdin:1: RebootPolicy "shop/p": unknown field "spec.window"`, "-f", sampleFleet, "-f", "-"),
		Entry("an older Cluster API", "{apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine}", "machines.v1beta2.cluster.x-k8s.io", "-f", "-"),
	)
})
