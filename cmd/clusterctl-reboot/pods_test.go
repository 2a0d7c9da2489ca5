package main_test

import (
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func pod(name, app, node, phase string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q, "labels": {"app": %q}}, "spec": {"nodeName": %q},
		"status": {"phase": %q, "conditions": [{"type": "Ready", "status": "True"}]}}`, name, app, node, phase)
}

func budgetOfDB(allowed int) string {
	return fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"namespace": "default", "name": %q},
		"spec": {"selector": {"matchLabels": {"app": %[1]q}}}, "status": {"observedGeneration": 1, "disruptionsAllowed": %d}}`, "db", allowed)
}

var _ = Describe("plan, on a workload cluster's objects,", func() {
	const podsGate = "gates: {pods: [{selector: {matchLabels: {app: job}}}]}"
	var f *fleet
	BeforeEach(func() {
		f = newFleet("shop", "prod")
		request(f.machines["w1"], f.machines["w2"])
	})
	saying := func(text string) OmegaMatcher { return ContainElement(HaveField("Message", ContainSubstring(text))) }
	warnings := func(input string) string { return run(input, "plan", "-f", "-").Stderr }

	It("passes over a node with a protected pod, but not for a finished one", func() {
		f.policy(podsGate)
		verdicts := plan(f.String() + pod("train", "job", "w1", "Running") + pod("done", "job", "w2", "Succeeded"))
		Expect(summarize(verdicts)).To(Equal(summary{"GateClosed": "w1", "Start": "w2"}))
		Expect(verdicts).To(And(saying("default/train"), Not(saying("not checked"))))
	})

	It("lists the gates that it cannot judge", func() {
		f.policy(`gates: {pods: [{selector: {}}], prometheus: [{name: up, url: "http://localhost", query: up}],
			resources: [{name: ceph, apiVersion: v1, kind: Node, expression: "true"}]}`)
		Expect(plan(f.String())).To(And(saying("not checked: pods gates"), saying("prometheus gate up of"), saying("resources gate ceph of")))
	})

	It("does not start two that need the same last disruption", func() {
		f.policy("maxUnavailable: 2")
		input := f.String() + pod("db-0", "db", "w1", "Running") + pod("db-1", "db", "w2", "Running")
		Expect(summarize(plan(input + budgetOfDB(2)))).To(Equal(summary{"Start": "w1 w2"}))
		Expect(summarize(plan(input + budgetOfDB(1)))).To(Equal(summary{"Start": "w1", "DrainBlocked": "w2"}))
	})

	It("keeps a budget to the cluster of its file, and pods of one name apart", func() {
		bank := newFleet("bank", "prod")
		bank.machines, bank.nodes, bank.deployment = map[string]*clusterv1.Machine{}, map[string]*corev1.Node{}, nil
		request(bank.addMachine("b1", "app", "any"), bank.addMachine("b2", "app", "any"))
		file := filepath.Join(GinkgoT().TempDir(), "shop.json")
		Expect(os.WriteFile(file, []byte(pod("db-0", "db", "w1", "Running")+budgetOfDB(0)), 0o600)).To(Succeed())
		Expect(summarize(plan(f.String()+bank.String()+pod("db-0", "db", "b1", "Running"), "-f", file))).To(HaveKeyWithValue("Start", "b1 w2"))
	})

	It("warns of what it cannot place", func() {
		Expect(warnings(f.String() + budgetOfDB(1))).To(ContainSubstring("add the workload cluster's Pods"))
		Expect(warnings(f.String() + pod("a", "job", "elsewhere", "Running"))).To(ContainSubstring("its Pods have no effect"))
		f.policy(podsGate)
		twins := f.String() + newFleet("bank", "prod").String() + pod("a", "job", "w1", "Running")
		Expect(warnings(twins)).To(ContainSubstring("several clusters have a Node named w1"))
		Expect(summarize(plan(twins))).To(HaveKeyWithValue("GateClosed", "w1"))
		Expect(plan(twins)).To(saying("not checked: pods gates"))
	})

	It("knows the remediation kinds", func() {
		ours := func(kind, spec string) string {
			return f.String() + fmt.Sprintf(`{"apiVersion": "reboot.cluster.x-k8s.io/v1alpha1", "kind": %q, "metadata": {"name": "w1"}, "spec": %s}`, kind, spec)
		}
		Expect(run(ours("RebootRemediation", `{"maxReboots": 2}`), "plan", "-f", "-")).To(And(HaveField("ExitCode", 0), HaveField("Stderr", "")))
		Expect(run(ours("RebootRemediationTemplate", `{"template": {"spec": {}}}`), "plan", "-f", "-")).To(And(HaveField("ExitCode", 0), HaveField("Stderr", "")))
		Expect(run(ours("RebootRemediation", `{"maxReboot": 2}`), "plan", "-f", "-")).To(refused(`unknown field "spec.maxReboot"`))
	})
})
