package main_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// now is a Friday, 01:00 in Berlin.
var now = time.Date(2027, time.March, 26, 0, 0, 0, 0, time.UTC)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

const month = 30 * 24 * time.Hour

// fleet is one healthy cluster that nothing asks to reboot: cp1 to cp3, and w1 to w6 in md-0.
// A part that is set to nil or deleted is left out of the input.
type fleet struct {
	cluster      *clusterv1.Cluster
	controlPlane *metav1.PartialObjectMetadata
	deployment   *clusterv1.MachineDeployment
	machines     map[string]*clusterv1.Machine
	nodes        map[string]*corev1.Node
	extras       []metav1.Object

	namespace, name string
}

func newFleet(namespace, name string) *fleet {
	f := &fleet{machines: map[string]*clusterv1.Machine{}, nodes: map[string]*corev1.Node{}, namespace: namespace, name: name}
	f.controlPlane = &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "controlplane.cluster.x-k8s.io/v1alpha3", Kind: "TalosControlPlane"},
		ObjectMeta: f.meta("cp"),
	}
	f.cluster = &clusterv1.Cluster{TypeMeta: coreType("Cluster"), ObjectMeta: f.meta(name)}
	f.cluster.Labels["env"] = "prod"
	f.cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: "controlplane.cluster.x-k8s.io", Kind: "TalosControlPlane", Name: "cp"}
	f.cluster.Status.ControlPlane = &clusterv1.ClusterControlPlaneStatus{DesiredReplicas: new(int32(3))}
	f.deployment = &clusterv1.MachineDeployment{TypeMeta: coreType("MachineDeployment"), ObjectMeta: f.meta("md-0")}
	f.deployment.Spec = clusterv1.MachineDeploymentSpec{ClusterName: name, Replicas: new(int32(6))}
	for i := 1; i <= 3; i++ {
		m := f.addMachine(fmt.Sprint("cp", i), clusterv1.MachineControlPlaneLabel, "")
		m.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(f.controlPlane, f.controlPlane.GroupVersionKind())}
	}
	for i := 1; i <= 6; i++ {
		f.addMachine(fmt.Sprint("w", i), clusterv1.MachineDeploymentNameLabel, "md-0")
	}
	return f
}

func coreType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: clusterv1.GroupVersion.String(), Kind: kind}
}

func ourType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rebootv1.GroupVersion.String(), Kind: kind}
}

func (f *fleet) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: f.namespace, Name: name, CreationTimestamp: ago(month),
		Labels: map[string]string{clusterv1.ClusterNameLabel: f.name}, Annotations: map[string]string{},
	}
}

func (f *fleet) addMachine(name, groupLabel, group string) *clusterv1.Machine {
	info := corev1.NodeSystemInfo{BootID: "boot-1", OperatingSystem: "linux"}
	m := &clusterv1.Machine{TypeMeta: coreType("Machine"), ObjectMeta: f.meta(name)}
	m.Labels[groupLabel] = group
	m.Spec = clusterv1.MachineSpec{ClusterName: f.name, ProviderID: fmt.Sprintf("metal3://%s/%s/%s", f.namespace, f.name, name)}
	m.Status = clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: name}, NodeInfo: &info}
	f.machines[name] = m
	f.nodes[name] = &corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: ago(month), Annotations: map[string]string{}},
		Spec:       corev1.NodeSpec{ProviderID: m.Spec.ProviderID},
		Status:     corev1.NodeStatus{NodeInfo: info},
	}
	for _, condition := range []string{"Available", "Ready", "UpToDate", "NodeHealthy", "NodeReady"} {
		f.machineCondition(name, condition, "True", month)
	}
	f.nodeCondition(name, "Ready", "True", month)
	return m
}

func (f *fleet) machineCondition(name, conditionType string, status metav1.ConditionStatus, age time.Duration) {
	conditions := &f.machines[name].Status.Conditions
	meta.RemoveStatusCondition(conditions, conditionType)
	meta.SetStatusCondition(conditions, metav1.Condition{Type: conditionType, Status: status, LastTransitionTime: ago(age)})
}

func (f *fleet) nodeCondition(name string, conditionType corev1.NodeConditionType, status corev1.ConditionStatus, age time.Duration) {
	node := &f.nodes[name].Status
	node.Conditions = append(node.Conditions, corev1.NodeCondition{Type: conditionType, Status: status, LastTransitionTime: ago(age)})
}

func (f *fleet) sicken(name string) {
	f.machineCondition(name, "Available", "False", time.Hour)
	f.machineCondition(name, "Ready", "False", time.Hour)
}

func (f *fleet) remove(names ...string) {
	for _, name := range names {
		delete(f.machines, name)
		delete(f.nodes, name)
	}
}

// request annotates objects with a requested-at that has passed.
func request(objects ...metav1.Object) {
	for _, object := range objects {
		object.GetAnnotations()[rebootv1.RequestedAtAnnotation] = ago(time.Hour).Format(time.RFC3339)
	}
}

// policy adds a RebootPolicy whose spec is the given YAML.
func (f *fleet) policy(spec string) *rebootv1.RebootPolicy {
	GinkgoHelper()
	p := &rebootv1.RebootPolicy{TypeMeta: ourType("RebootPolicy"), ObjectMeta: f.meta(fmt.Sprint("policy-", len(f.extras)))}
	Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec)).To(Succeed())
	f.extras = append(f.extras, p)
	return p
}

// reboot adds a MachineReboot that has waited an hour and, if under way, holds its grant.
func (f *fleet) reboot(machine string, phase rebootv1.Phase, override ...rebootv1.Override) *rebootv1.MachineReboot {
	r := &rebootv1.MachineReboot{TypeMeta: ourType("MachineReboot"), ObjectMeta: f.meta(fmt.Sprint("reboot-", len(f.extras)))}
	r.CreationTimestamp, r.Status.Phase = ago(time.Hour), phase
	r.Spec = rebootv1.MachineRebootSpec{MachineName: machine, BootID: "boot-1", Override: override}
	if phase.UnderWay() {
		f.machines[machine].Labels[rebootv1.InProgressLabel] = "true"
		f.machines[machine].Annotations[rebootv1.GrantedToAnnotation] = r.Name
	}
	f.extras = append(f.extras, r)
	return r
}

// String returns the fleet as a List in JSON.
func (f *fleet) String() string {
	items := append([]metav1.Object{f.cluster, f.controlPlane, f.deployment}, f.extras...)
	for _, machine := range f.machines {
		items = append(items, machine)
	}
	for _, node := range f.nodes {
		items = append(items, node)
	}
	encoded, err := json.Marshal(items)
	Expect(err).NotTo(HaveOccurred())
	return `{"apiVersion": "v1", "kind": "List", "items": ` + string(encoded) + "}\n"
}

type verdict struct {
	Namespace, Name, Verdict, Reason, Message string
	Forecast                                  struct {
		Start  string
		Window struct{ Start string }
	}
}

func plan(input string, args ...string) []verdict {
	GinkgoHelper()
	ran := run(input, append([]string{"plan", "-f", "-", "--at", now.Format(time.RFC3339), "-o", "json"}, args...)...)
	Expect(ran.ExitCode).To(BeZero(), ran.Stderr)
	var output struct{ Machines []verdict }
	Expect(json.Unmarshal([]byte(ran.Stdout), &output)).To(Succeed())
	return output.Machines
}

// summary lists the Machines of each verdict but None, with the reason for a wait in place of Wait.
type summary map[string]string

func summarize(verdicts []verdict) summary {
	s := summary{}
	for _, v := range verdicts {
		key := v.Verdict
		if key == "Wait" {
			key = v.Reason
		}
		if key != "None" {
			s[key] = strings.TrimSpace(s[key] + " " + v.Name)
		}
	}
	return s
}
