package controllers

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/replace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// nodeOf reads a Machine's Node from its API server. It is nil if there is none. A move drops the Machine's link
// to it, and a Node that is merely not linked must not pass for a dead one.
func (e *env) nodeOf(ctx context.Context, machine *clusterv1.Machine) (*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, workloadTimeout)
	defer cancel()
	if machine.Status.NodeRef.IsDefined() {
		return e.Workloads.LiveNode(ctx, machine)
	}
	nodes, err := e.Workloads.Nodes(ctx, workload.ClusterKey(machine))
	if err != nil {
		return nil, err
	}
	linked := machine.DeepCopy()
	if linked.Status.NodeRef.Name, err = nodeWithID(nodes, machine.Spec.ProviderID); !linked.Status.NodeRef.IsDefined() {
		return nil, err
	}
	return e.Workloads.LiveNode(ctx, linked)
}

// nodeWithID gives a name, which is empty if there is no such Node. A renamed host leaves two, of which one looks dead.
func nodeWithID(nodes []corev1.Node, providerID string) (name string, _ error) {
	for i := range nodes {
		switch node := &nodes[i]; {
		case providerID == "" || node.Spec.ProviderID != providerID:
		case name != "":
			return "", fmt.Errorf("the Nodes %s and %s have the same provider ID: delete the one that is stale", min(name, node.Name), max(name, node.Name))
		default:
			name = node.Name
		}
	}
	return name, nil
}

// editNode patches a Node, locked on the version that was read.
func (e *env) editNode(ctx context.Context, cluster *clusterv1.Cluster, old *corev1.Node, edit func(*corev1.Node)) error {
	live, err := e.Workloads.Live(ctx, cluster)
	if err != nil {
		return err
	}
	node := old.DeepCopy()
	edit(node)
	return live.Patch(ctx, node, locked.On(old))
}

// ownerOf reads a worker's MachineSet or MachinePool. It is nil if there is none.
func (e *env) ownerOf(ctx context.Context, machine *clusterv1.Machine) (*metav1.PartialObjectMetadata, error) {
	owner := replace.WorkerOwner(machine)
	if owner == nil {
		return nil, nil
	}
	return snapshot.Metadata(ctx, e.live, e.mapper, machine.Namespace,
		clusterv1.ContractVersionedObjectReference{APIGroup: clusterv1.GroupVersion.Group, Kind: owner.Kind, Name: owner.Name})
}

// keepOff returns the pause, hold or unreadable policy that forbids touching a Machine at all. The Node may be nil.
func (e *env) keepOff(ctx context.Context, cluster *clusterv1.Cluster, machine *clusterv1.Machine, node *corev1.Node) (admission.Obstacle, error) {
	objects, err := e.snapshots(e.live).Machine(ctx, cluster, machine)
	if err != nil {
		return admission.Obstacle{}, err
	}
	if node != nil {
		objects.Nodes = []corev1.Node{*node}
	}
	draft := &rebootv1.MachineReboot{Spec: rebootv1.MachineRebootSpec{MachineName: machine.Name}}
	switch obstacle := admission.Recheck(objects, draft, time.Now()).Obstacle; obstacle.Reason {
	case rebootv1.PausedReason, rebootv1.HeldReason, rebootv1.InvalidPolicyReason:
		return obstacle, nil
	default:
		return admission.Obstacle{}, nil
	}
}
