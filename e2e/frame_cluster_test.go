package e2e_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// md is the MachineDeployment that withWorkers makes.
const md = "md-0"

// watched holds the Clusters of this process that have had a checker.
var watched = map[client.ObjectKey]bool{}

// cluster is a spec's own Cluster, in a namespace of its own.
type cluster struct {
	*lab.Cluster
	// w and cp name the worker and control-plane Machines that it began with, sorted. Nodes have the same names.
	w, cp []string
	// management and workload write as an administrator, and the checker does not blame the product for that.
	management, workload client.WithWatch
	journal              *journal

	checker       *checker.Checker
	expected      types.GomegaMatcher
	apiServerDown bool
}

// withWorkers describes a Cluster with one MachineDeployment, md, and no control-plane Machines.
func withWorkers(replicas int32) lab.ClusterSpec {
	return lab.ClusterSpec{Workers: []lab.Workers{{Name: md, Replicas: replicas}}}
}

// newCluster returns a settled Cluster. The spec fails if any promise is broken on it.
func newCluster(spec lab.ClusterSpec) *cluster {
	GinkgoHelper()
	created, err := theLab.CreateCluster(ctx, spec)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { Expect(created.Remove(ctx)).To(Succeed()) })

	c := &cluster{Cluster: created, expected: BeEmpty()}
	c.checker, err = checker.Start(ctx, checker.Options{
		Management: theLab.Management.Config, Workload: c.Workload.Config, Namespace: c.Namespace, Cluster: c.Name,
		// A manager that was restarted at the end of the spec has yet to connect, and several labs share the machine.
		Patience: patience / 2,
	})
	Expect(err).NotTo(HaveOccurred())
	watched[c.Key()] = true
	c.OnSignal(func(e simnode.Event) { c.checker.Signalled(e.Node, e.BootID) })
	c.management, c.workload = c.checker.ByHand(theLab.Management.Client), c.checker.ByHand(c.Workload.Client)
	c.journal = keepJournal(theLab, c.Namespace)
	DeferCleanup(c.judge)

	for _, machine := range c.machines() {
		if _, controlPlane := machine.Labels[clusterv1.MachineControlPlaneLabel]; controlPlane {
			c.cp = append(c.cp, machine.Name)
		} else {
			c.w = append(c.w, machine.Name)
		}
	}
	c.awaitConnected()
	return c
}

// awaitConnected waits until the manager reaches the workload cluster, so that a first verdict is not about that.
func (c *cluster) awaitConnected() {
	GinkgoHelper()
	if machines := slices.Concat(c.w, c.cp); len(machines) > 0 && theLab.Manager.Running() {
		Eventually(c.dryRun(machines[0], immediately)).ShouldNot(beRefused(rebootv1.ClusterUnreachableReason))
	}
}

func (c *cluster) judge() {
	defer c.checker.Stop()
	if c.apiServerDown {
		c.startAPIServer()
	}
	violations, err := c.checker.Finish(ctx)
	if asExpected, _ := c.expected.Match(violations); !asExpected || CurrentSpecReport().Failed() {
		c.describe(violations)
	}
	Expect(err).NotTo(HaveOccurred(), "the checker could not see everything")
	Expect(violations).To(c.expected, "promises were broken")
}

// expectViolations is for a spec that itself breaks promises. The checker's verdict must then match.
func (c *cluster) expectViolations(matcher types.GomegaMatcher) { c.expected = matcher }

// stopAPIServer takes the workload cluster's API server down, at most until the end of the spec.
func (c *cluster) stopAPIServer() {
	c.apiServerDown = true
	c.StopAPIServer()
}

func (c *cluster) startAPIServer() {
	GinkgoHelper()
	Expect(c.StartAPIServer(ctx)).To(Succeed())
	c.apiServerDown = false
}

// deploy runs an app and waits until it is Ready.
func (c *cluster) deploy(app lab.App) {
	GinkgoHelper()
	Expect(c.Deploy(ctx, app)).To(Succeed())
}

// blockDrain runs a pod on the Machine that its PodDisruptionBudget never lets go, until unblock is called.
// Pod label and budget are named "blocker-<machine>".
func (c *cluster) blockDrain(machine string) (unblock func()) {
	GinkgoHelper()
	name := "blocker-" + machine
	c.deploy(lab.App{Name: name, Replicas: 1, MinAvailable: 1, Edit: func(pod *corev1.PodTemplateSpec) {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: machine}
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "node-role.kubernetes.io/control-plane", Operator: corev1.TolerationOpExists}}
	}})
	return func() {
		GinkgoHelper()
		c.delete(&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}})
	}
}

// keepDown makes the Machine's next boot hang, until release is called.
func (c *cluster) keepDown(machine string) (release func()) {
	node := c.Node(machine)
	node.Configure(func(b *simnode.Behavior) { b.BootTime = 24 * time.Hour })
	return func() { node.Configure(quickBoots) }
}

// keepAllDown is keepDown for every Machine.
func (c *cluster) keepAllDown() (release func()) {
	var releases []func()
	for _, machine := range c.machines() {
		releases = append(releases, c.keepDown(machine.Name))
	}
	return func() {
		for _, one := range releases {
			one()
		}
	}
}

// quickBoots has each node back at once.
func quickBoots(b *simnode.Behavior) { b.BootTime = time.Millisecond }

// reboots counts the boots that each simulated node has ended, for any cause. It leaves out nodes with none.
func (c *cluster) reboots() map[string]int { return countByNode(c.Events(simnode.WentDown)) }

func countByNode(events []simnode.Event) map[string]int {
	counts := map[string]int{}
	for _, event := range events {
		counts[event.Node]++
	}
	return counts
}

func allBut(machines []string, except ...string) []string {
	return slices.DeleteFunc(slices.Clone(machines), func(name string) bool { return slices.Contains(except, name) })
}

// onceEach is what reboots returns if these Machines, and no others, were rebooted once.
func onceEach(machines ...string) map[string]int {
	counts := map[string]int{}
	for _, machine := range machines {
		counts[machine] = 1
	}
	return counts
}
