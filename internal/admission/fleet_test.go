package admission_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// now is a Monday.
var (
	now       = time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)
	anHourAgo = now.Add(-time.Hour)
	longAgo   = now.AddDate(0, -1, 0)
)

const controlPlane = "cp"

type (
	spec     = rebootv1.RebootPolicySpec
	machines = []string
)

// fleet builds the objects of one cluster. Machines are named for their group: md-1, md-2 and so on.
// The pointers that it returns hold only until the next object of their kind is added.
type fleet struct {
	admission.Objects
}

func newFleet() *fleet {
	return &fleet{admission.Objects{Cluster: &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "demo"}}, AllNodes: true}}
}

func (f *fleet) addDeployment(name string, size int) *fleet {
	md := clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: name}}
	md.Spec.Replicas = new(int32(size))
	f.MachineDeployments = append(f.MachineDeployments, md)
	return f.addMachines(name, size, map[string]string{clusterv1.MachineDeploymentNameLabel: name})
}

func (f *fleet) addPool(name string, size int) *fleet {
	pool := clusterv1.MachinePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pool.Spec.Replicas = new(int32(size))
	f.MachinePools = append(f.MachinePools, pool)
	return f.addMachines(name, size, map[string]string{clusterv1.MachinePoolNameLabel: name})
}

func (f *fleet) addControlPlane(size int) *fleet {
	f.ControlPlane = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: controlPlane}}
	f.Cluster.Status.ControlPlane = &clusterv1.ClusterControlPlaneStatus{DesiredReplicas: new(int32(size))}
	return f.addMachines(controlPlane, size, map[string]string{clusterv1.MachineControlPlaneLabel: ""})
}

// addMachines adds healthy Machines, each with a Node of the same name.
func (f *fleet) addMachines(group string, size int, groupLabels map[string]string) *fleet {
	for i := range size {
		object := metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d", group, i+1), CreationTimestamp: metav1.NewTime(longAgo)}
		node := corev1.Node{ObjectMeta: object, Spec: corev1.NodeSpec{ProviderID: "test://" + object.Name}}
		node.Status.NodeInfo = corev1.NodeSystemInfo{BootID: "boot-0", OperatingSystem: "linux"}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		machine := clusterv1.Machine{ObjectMeta: object, Spec: clusterv1.MachineSpec{ProviderID: node.Spec.ProviderID}}
		machine.Labels = map[string]string{"name": object.Name, "group": group}
		maps.Copy(machine.Labels, groupLabels)
		machine.Status.NodeRef.Name, machine.Status.NodeInfo = node.Name, node.Status.NodeInfo.DeepCopy()
		machine.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineAvailableCondition, Status: metav1.ConditionTrue}}
		f.Machines, f.Nodes = append(f.Machines, machine), append(f.Nodes, node)
	}
	return f
}

func (f *fleet) machine(name string) *clusterv1.Machine {
	return &f.Machines[slices.IndexFunc(f.Machines, func(m clusterv1.Machine) bool { return m.Name == name })]
}

func (f *fleet) node(name string) *corev1.Node {
	return &f.Nodes[slices.IndexFunc(f.Nodes, func(n corev1.Node) bool { return n.Name == name })]
}

// md returns the first MachineDeployment.
func (f *fleet) md() *clusterv1.MachineDeployment {
	return &f.MachineDeployments[0]
}

func (f *fleet) policy(s spec) {
	name := "policy-" + strconv.Itoa(len(f.Policies)+1)
	f.Policies = append(f.Policies, rebootv1.RebootPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: s})
}

func (f *fleet) limit(text string) {
	f.policy(spec{MaxUnavailable: new(intstr.Parse(text))})
}

func (f *fleet) freeze(from, until time.Time) {
	f.policy(spec{Freezes: []rebootv1.Freeze{{From: metav1.NewTime(from), Until: metav1.NewTime(until), Reason: "sale"}}})
}

// closeGate adds a gate that a condition of this Machine closes.
func (f *fleet) closeGate(machine string) {
	f.policy(spec{Gates: &rebootv1.Gates{UnhealthyMachineConditions: []rebootv1.UnhealthyMachineCondition{{Type: "BackupRunning", Status: "True"}}}})
	f.condition(machine, "BackupRunning", "True")
}

func (f *fleet) condition(machine, kind string, status metav1.ConditionStatus) *metav1.Condition {
	conditions := &f.machine(machine).Status.Conditions
	meta.SetStatusCondition(conditions, metav1.Condition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(now)})
	return meta.FindStatusCondition(*conditions, kind)
}

func (f *fleet) sicken(machine string) {
	f.condition(machine, clusterv1.MachineAvailableCondition, "False")
}

func (f *fleet) loseNode(name string) {
	f.Nodes = slices.DeleteFunc(f.Nodes, func(n corev1.Node) bool { return n.Name == name })
}

// withoutNodes leaves what the plan command has if it is given no Nodes.
func (f *fleet) withoutNodes() {
	f.Nodes, f.AllNodes = nil, false
}

func annotate(object metav1.Object, key, value string) {
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	annotations[key] = value
	object.SetAnnotations(annotations)
}

func trigger(object metav1.Object, at time.Time) {
	annotate(object, rebootv1.RequestedAtAnnotation, at.Format(time.RFC3339))
}

// request adds a person's own record, behind all others in the queue.
func (f *fleet) request(machine string, overrides ...rebootv1.Override) *rebootv1.MachineReboot {
	n := len(f.Reboots)
	f.Reboots = append(f.Reboots, rebootv1.MachineReboot{
		ObjectMeta: metav1.ObjectMeta{Name: "request-" + strconv.Itoa(n+1), CreationTimestamp: metav1.NewTime(now.Add(time.Duration(n)*time.Millisecond - time.Minute))},
		Spec:       rebootv1.MachineRebootSpec{MachineName: machine, BootID: "boot-0", Override: overrides},
	})
	return &f.Reboots[n]
}

// grant adds a request whose grant is written and not confirmed.
func (f *fleet) grant(machine string) *rebootv1.MachineReboot {
	record := f.request(machine)
	marks.Grant(f.machine(machine), record.Name)
	return record
}

func (f *fleet) underWay(machine string, phase rebootv1.Phase) *rebootv1.MachineReboot {
	record := f.grant(machine)
	record.Labels = map[string]string{rebootv1.PhaseLabel: string(phase)}
	return record
}

// finish leaves a Machine as a reboot does, with its records pruned.
func (f *fleet) finish(machine string) {
	f.Reboots = slices.DeleteFunc(f.Reboots, func(r rebootv1.MachineReboot) bool { return r.Spec.MachineName == machine })
	marks.Release(f.machine(machine))
	stored.AdvanceLastBoot(f.machine(machine), stored.LastBoot{BootID: "boot-1", After: now})
}

func (f *fleet) decide() admission.Decision {
	return admission.Decide(f.Objects, now)
}

func (f *fleet) verdict(machine string) admission.Verdict {
	verdicts := f.decide().Verdicts
	return verdicts[slices.IndexFunc(verdicts, func(v admission.Verdict) bool { return v.Machine.Name == machine })]
}

func (f *fleet) starts() machines {
	names := machines{}
	for _, v := range f.decide().Verdicts {
		if v.Outcome == admission.Start {
			names = append(names, v.Machine.Name)
		}
	}
	return names
}

// waitAs matches a verdict to wait, whose full message has all of the words.
func waitAs(reason string, words ...string) types.GomegaMatcher {
	parts := []types.GomegaMatcher{HavePrefix("Wait " + reason + ": ")}
	for _, word := range words {
		parts = append(parts, ContainSubstring(word))
	}
	return WithTransform(summary, And(parts...))
}

func be(outcome admission.Outcome) types.GomegaMatcher {
	return WithTransform(summary, HavePrefix(string(outcome)+" "))
}

func summary(v admission.Verdict) string {
	return fmt.Sprintf("%s %s: %s", v.Outcome, v.Reason, v.Explain())
}
