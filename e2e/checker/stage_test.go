package checker_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
)

const tolerance = time.Second

// The present spec's namespace and checker. What a spec sets up before watch() has always been so.
var (
	namespace string
	watcher   *checker.Checker
)

// setStage makes a Cluster with a MachineDeployment of w1 to w4.
func setStage() {
	namespace = newNamespace()
	own := namespace
	DeferCleanup(func() {
		Expect(api.DeleteAllOf(ctx, &corev1.Node{})).To(Succeed())
		for _, ns := range []string{own, rebootv1.HostNamespace} {
			Expect(api.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(ns), client.GracePeriodSeconds(0))).To(Succeed())
		}
	})

	create(&clusterv1.Cluster{ObjectMeta: named("c"), Spec: clusterv1.ClusterSpec{Paused: ptr.To(false)}})
	labels := map[string]string{clusterv1.MachineDeploymentNameLabel: "md"}
	create(&clusterv1.MachineDeployment{ObjectMeta: named("md"), Spec: clusterv1.MachineDeploymentSpec{
		ClusterName: "c", Replicas: ptr.To[int32](4), Selector: metav1.LabelSelector{MatchLabels: labels},
		Template: clusterv1.MachineTemplateSpec{Spec: machineSpec()},
	}})
	addMachines(labels, "w1", "w2", "w3", "w4")
}

func newNamespace() string {
	GinkgoHelper()
	name, err := apiserver.NewNamespace(ctx, api)
	Expect(err).NotTo(HaveOccurred())
	return name
}

func machineSpec() clusterv1.MachineSpec {
	return clusterv1.MachineSpec{
		ClusterName:       "c",
		Bootstrap:         clusterv1.Bootstrap{DataSecretName: ptr.To("none")},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: "example.org", Kind: "Box", Name: "box"},
	}
}

func addControlPlane(names ...string) {
	addMachines(map[string]string{clusterv1.MachineControlPlaneLabel: ""}, names...)
}

// addMachines adds healthy Machines, each with a Node of the same name that is in boot-1.
func addMachines(labels map[string]string, names ...string) {
	for _, name := range names {
		create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
		boot(name, "boot-1")
		m := machine(name)
		m.Labels, m.Spec = labels, machineSpec()
		create(m)
		editStatus(m, func() { m.Status.NodeRef.Name = name })
		setCondition(name, clusterv1.AvailableCondition, metav1.ConditionTrue)
	}
}

func watch() { watchWithPatience(tolerance) }

func watchWithPatience(patience time.Duration) {
	var err error
	watcher, err = checker.Start(ctx, checker.Options{
		Management: config, Workload: config, Namespace: namespace, Cluster: "c", Tolerance: tolerance, Patience: patience,
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(watcher.Stop)
}

// letItSinkIn makes what has happened so far older than the tolerance.
func letItSinkIn() { time.Sleep(2 * tolerance) }

func verdict() []checker.Violation {
	GinkgoHelper()
	violations, err := watcher.Finish(ctx)
	Expect(err).NotTo(HaveOccurred())
	return violations
}

func broken(promise checker.Promise, machine, detail string) types.GomegaMatcher {
	return And(HaveField("Promise", promise), HaveField("Machine", machine), HaveField("Detail", ContainSubstring(detail)))
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func machine(name string) *clusterv1.Machine { return &clusterv1.Machine{ObjectMeta: named(name)} }

func node(name string) *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }

func pod(name string) *corev1.Pod { return &corev1.Pod{ObjectMeta: named(name)} }

func deployment() *clusterv1.MachineDeployment {
	return &clusterv1.MachineDeployment{ObjectMeta: named("md")}
}

func create(o client.Object) {
	GinkgoHelper()
	Expect(api.Create(ctx, o)).To(Succeed())
}

func edit(o client.Object, change func()) {
	GinkgoHelper()
	Expect(api.Get(ctx, client.ObjectKeyFromObject(o), o)).To(Succeed())
	change()
	Expect(api.Update(ctx, o)).To(Succeed())
}

func editStatus(o client.Object, change func()) {
	GinkgoHelper()
	Expect(api.Get(ctx, client.ObjectKeyFromObject(o), o)).To(Succeed())
	change()
	Expect(api.Status().Update(ctx, o)).To(Succeed())
}

func annotate(o client.Object, key, value string) {
	GinkgoHelper()
	edit(o, func() {
		annotations := map[string]string{}
		for k, v := range o.GetAnnotations() {
			annotations[k] = v
		}
		annotations[key] = value
		o.SetAnnotations(annotations)
	})
}

func setCondition(name, conditionType string, status metav1.ConditionStatus) {
	m := machine(name)
	editStatus(m, func() {
		meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{Type: conditionType, Status: status, Reason: "Played"})
	})
}

func boot(name, id string) {
	n := node(name)
	editStatus(n, func() {
		n.Status.NodeInfo.BootID = id
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	})
}

func cordonAsAdmin(name string) {
	n := node(name)
	edit(n, func() { n.Spec.Unschedulable = true })
}

func addPolicy(name string, spec rebootv1.RebootPolicySpec) {
	create(&rebootv1.RebootPolicy{ObjectMeta: named(name), Spec: spec})
}

func limitTo(limit string) rebootv1.RebootPolicySpec {
	return rebootv1.RebootPolicySpec{MaxUnavailable: ptr.To(intstr.Parse(limit))}
}

// runPod runs a pod labelled app=<name> on a Node.
func runPod(name, on string, change ...func(*corev1.Pod)) {
	p := pod(name)
	p.Labels = map[string]string{"app": name}
	p.Spec = corev1.PodSpec{NodeName: on, TerminationGracePeriodSeconds: ptr.To[int64](0), Containers: []corev1.Container{{Name: "c", Image: "none"}}}
	for _, f := range change {
		f(p)
	}
	create(p)
	editStatus(p, func() { p.Status.Phase = corev1.PodRunning })
}

// protect adds a PodDisruptionBudget that allows no disruption of a pod.
func protect(name string) {
	create(&policyv1.PodDisruptionBudget{ObjectMeta: named(name), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}, MinAvailable: ptr.To(intstr.FromInt32(1)),
	}})
}

func evict(name string) {
	Expect(api.SubResource("eviction").Create(ctx, pod(name), &policyv1.Eviction{})).To(Succeed())
}

// windowFrom is a daily window of two hours that starts the given time from now.
func windowFrom(offset time.Duration) string {
	start := time.Now().UTC().Add(offset)
	return strings.Join([]string{start.Format("15:04"), start.Add(2 * time.Hour).Format("15:04")}, "-")
}
