package e2e_test

import (
	"encoding/json"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// The vocabulary of cleanup.

// cleanupLine is one element of the command's JSON.
type cleanupLine struct{ Kind, Name, Result, Message string }

// linesOf decodes the JSON of a run that has ended with the code.
func linesOf(code int, ran commandRun) []cleanupLine {
	GinkgoHelper()
	Expect(ran.ExitCode).To(Equal(code), ran.Stderr)
	var answer struct{ Changes []cleanupLine }
	Expect(json.Unmarshal([]byte(ran.Stdout), &answer)).To(Succeed())
	return answer.Changes
}

// cleanUp runs the command for the Cluster's namespace.
func (c *cluster) cleanUp(code int, flags ...string) []cleanupLine {
	GinkgoHelper()
	return linesOf(code, c.command(append([]string{"cleanup", "--yes", "-o", "json"}, flags...)...))
}

func listAs(result, kind, name string, phrases ...string) types.GomegaMatcher {
	return ContainElement(And(HaveField("Result", result), HaveField("Kind", kind), HaveField("Name", HavePrefix(name)), HaveField("Message", say(phrases...))))
}

// footprint is all that a reboot may touch on a Machine and its Node, but for the last boot, which stays.
type footprint struct {
	Labels, Annotations, NodeLabels, NodeAnnotations map[string]string
	Finalizers                                       []string
	Spec                                             clusterv1.MachineSpec
	NodeSpec                                         corev1.NodeSpec
	Conditions                                       []string
}

func (c *cluster) footprint(name string) footprint {
	GinkgoHelper()
	machine, node := c.machine(name), c.node(name)
	delete(machine.Annotations, rebootv1.LastBootAnnotation)
	f := footprint{
		Labels: machine.Labels, NodeLabels: node.Labels, NodeAnnotations: node.Annotations,
		Finalizers: machine.Finalizers, Spec: machine.Spec, NodeSpec: node.Spec,
	}
	if len(machine.Annotations) > 0 {
		f.Annotations = machine.Annotations
	}
	for _, condition := range machine.Status.Conditions {
		f.Conditions = append(f.Conditions, condition.Type)
	}
	for _, condition := range node.Status.Conditions {
		f.Conditions = append(f.Conditions, "Node "+string(condition.Type))
	}
	slices.Sort(f.Conditions)
	return f
}

// remember returns a function that waits until Machines and their Nodes are as they are now. It must wait, since
// Kubernetes takes its own taints off a moment later.
func (c *cluster) remember() (expectAsBefore func(machines ...string)) {
	before := map[string]footprint{}
	for _, name := range c.w {
		before[name] = c.footprint(name)
	}
	return func(machines ...string) {
		GinkgoHelper()
		for _, name := range machines {
			Eventually(c.footprint).WithArguments(name).Should(BeComparableTo(before[name]))
		}
	}
}

func ourWebhooks() []client.Object {
	GinkgoHelper()
	var mutating admissionv1.MutatingWebhookConfigurationList
	var validating admissionv1.ValidatingWebhookConfigurationList
	ours := client.MatchingLabels{clusterv1.ProviderNameLabel: "addon-reboot"}
	Expect(theLab.Management.Client.List(ctx, &mutating, ours)).To(Succeed())
	Expect(theLab.Management.Client.List(ctx, &validating, ours)).To(Succeed())
	var found []client.Object
	for i := range mutating.Items {
		found = append(found, &mutating.Items[i])
	}
	for i := range validating.Items {
		found = append(found, &validating.Items[i])
	}
	return found
}

// reinstall brings the manager and its webhooks back, also at the end of a spec that has failed.
func (c *cluster) reinstall() {
	GinkgoHelper()
	Expect(theLab.Manager.ServeWebhooks(ctx)).To(Succeed())
	if !theLab.Manager.Running() {
		restartManager()
	}
	Eventually(c.dryRun("absent")).Should(beRefused("denied the request"))
}

// uninstall ends the manager, and deletes its webhook configurations as clusterctl does.
func (c *cluster) uninstall() {
	GinkgoHelper()
	DeferCleanup(c.reinstall)
	stopManager()
	for _, config := range ourWebhooks() {
		Expect(theLab.Management.Client.Delete(ctx, config)).To(Succeed())
	}
}
