// Package estate builds large clusters in memory, of objects as big as real ones, and times admission over them.
package estate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lean"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

const (
	clusterName      = "estate"
	controlPlaneSize = 3
	usualDeployments = 10
	usualLimit       = 5
)

// Now is the time at which an estate is judged: a Monday morning, inside its window.
var Now = time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)

// Shape says which estate to build. With only Machines set, it is the busy one: a probe has found a need on every
// Machine, five are under way, and all others have a Pending record and wait for a slot.
type Shape struct {
	// Machines includes a control plane of three. The rest are spread over Deployments, which are ten unless given.
	Machines, Deployments int
	// Idle means that nothing asks for a reboot, and Rolling that a RollingReboot does, in place of the probes.
	Idle, Rolling bool
	// Closed shuts the window, with nothing under way.
	Closed bool
	// Wide has nothing under way, and lets a quarter of each MachineDeployment start.
	Wide bool
	// Domains allows one zone at a time.
	Domains bool
	// Profiles gives each Machine a HostProfile that it has applied.
	Profiles bool
	// History is how many finished records each Machine has.
	History int
}

// Build returns the objects as a cache would: each decoded apart from the others, in no order, and with the
// conditions that the manager has written.
func Build(shape Shape) admission.Objects {
	b := builder{Shape: shape}
	b.Deployments = cmp.Or(b.Deployments, usualDeployments)
	b.addCluster()
	b.rules = rules.NewBook(b.objects.Cluster, b.objects.Policies, Now).For(&clusterv1.Machine{}, rules.Source{})
	for i := range b.Machines {
		b.addMachine(i)
	}
	o := b.objects
	reported(o)
	random := rand.New(rand.NewPCG(1, 1))
	cache(random, o.Machines, viaJSON)
	cache(random, o.Reboots, viaJSON)
	cache(random, o.Nodes, viaProtobuf)
	return o
}

type builder struct {
	Shape
	objects  admission.Objects
	rules    *rules.Rules
	underWay int
}

func (b *builder) addCluster() {
	created := Now.AddDate(-1, 0, 0)
	o := &b.objects
	o.AllNodes, o.Cluster = true, &clusterv1.Cluster{ObjectMeta: metadata("Cluster", clusterName, created)}
	o.Cluster.Status.ControlPlane = &clusterv1.ClusterControlPlaneStatus{DesiredReplicas: new(int32(controlPlaneSize))}
	o.ControlPlane = &metav1.PartialObjectMetadata{ObjectMeta: metadata("ControlPlane", clusterName, created)}
	o.Policies = []rebootv1.RebootPolicy{{ObjectMeta: metadata("RebootPolicy", "all", created), Spec: b.policy()}}
	for i := range b.Deployments {
		o.MachineDeployments = append(o.MachineDeployments, clusterv1.MachineDeployment{
			ObjectMeta: metadata("MachineDeployment", fmt.Sprintf("%s-md-%d", clusterName, i), created),
			Spec:       clusterv1.MachineDeploymentSpec{Replicas: new(int32)},
		})
	}
	if b.Rolling {
		o.Passes = []rebootv1.RollingReboot{runningPass()}
	}
	if b.Profiles {
		o.Profiles = []rebootv1.HostProfile{{ObjectMeta: metadata("HostProfile", profileName, created)}}
	}
}

func (b *builder) policy() rebootv1.RebootPolicySpec {
	spec := rebootv1.RebootPolicySpec{
		MaxUnavailable: new(intstr.FromInt32(usualLimit)), Windows: []string{"Mon-Fri 08:00-18:00 Europe/Berlin"}, Detection: &rebootv1.Detection{},
		Gates: &rebootv1.Gates{UnhealthyNodeConditions: []rebootv1.UnhealthyNodeCondition{{Type: "CephRecovering", Status: corev1.ConditionTrue}}},
	}
	if b.Closed {
		spec.Windows = []string{"Mon-Fri 22:00-04:00 Europe/Berlin"}
	}
	if b.Wide {
		spec.MaxUnavailable, spec.MaxUnavailablePerCluster = new(intstr.FromString("25%")), new(intstr.FromString("25%"))
	}
	if b.Domains {
		spec.OneDomainAtATime = &rebootv1.Domain{NodeLabel: corev1.LabelTopologyZone}
	}
	return spec
}

func (b *builder) addMachine(i int) {
	deployment, prefix := "", clusterName+"-control-plane"
	if i >= controlPlaneSize {
		md := &b.objects.MachineDeployments[i%b.Deployments]
		*md.Spec.Replicas++
		deployment, prefix = md.Name, md.Name+"-7d9fk"
	}
	zone := i % zones
	node := Node(fmt.Sprintf("%s-%05x", prefix, i), fmt.Sprint("eu-central-", zone), Now.AddDate(0, -6, 0))
	machine := Machine(node, deployment)
	b.addPast(machine)
	// The control plane would go first, and keep every worker waiting.
	if !b.Idle && (!b.Wide || deployment != "") {
		record := b.addRequest(machine)
		if !b.Closed && !b.Wide && b.underWay < usualLimit && deployment == b.objects.MachineDeployments[0].Name && zone == 0 {
			b.underWay++
			drain(record, machine, node)
		}
	}
	b.objects.Machines, b.objects.Nodes = append(b.objects.Machines, *machine), append(b.objects.Nodes, *node)
}

func reported(o admission.Objects) {
	decision := admission.Decide(o, Now)
	for _, v := range decision.Verdicts {
		v.Machine.Status.Conditions, _ = report.Merge(v.Machine.Status.Conditions, report.Machine(v), v.Machine.Generation)
	}
	for _, r := range decision.Requests {
		if r.Record != nil {
			r.Record.Status = report.Request(r)
		}
	}
}

// cache leaves objects only the strings in common that the manager's cache does, and none near each other in the list
// because they are in memory. More would flatter the processor's caches.
func cache[T any](random *rand.Rand, objects []T, transfer func(from, to *T) error) {
	shuffle := func() {
		random.Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
	}
	shuffle()
	for i := range objects {
		var decoded T
		utilruntime.Must(transfer(&objects[i], &decoded))
		_, err := lean.Transform(&decoded)
		utilruntime.Must(err)
		objects[i] = decoded
	}
	shuffle()
}

func viaJSON[T any](from, to *T) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

func viaProtobuf(from, to *corev1.Node) error {
	wire, err := from.Marshal()
	if err != nil {
		return err
	}
	return to.Unmarshal(wire)
}
