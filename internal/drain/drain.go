// Package drain takes the pods off a node, by the same rules as Cluster API's own drain, and tells
// when they and their volumes are gone.
//
// It keeps no state: each call lists the node's pods afresh.
package drain

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	capidrain "sigs.k8s.io/cluster-api/core/reconcilers/machine/drain"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Drainer drains the Node of one Machine.
type Drainer struct {
	// Management reads MachineDrainRules.
	Management client.Client
	// Workload reaches the Node's cluster. It must not be cached.
	Workload client.Client

	Cluster *clusterv1.Cluster
	Machine *clusterv1.Machine
	Node    *corev1.Node

	// GracePeriodSeconds replaces each pod's own grace period, unless it is nil.
	GracePeriodSeconds *int32
	// PodSelector limits the drain, unless it is nil. Other pods stay, like skipped ones.
	PodSelector labels.Selector
	// NodeDead means that no kubelet will stop pods or unmount volumes. Pods are still evicted, within their
	// disruption budgets, but neither those that are terminating nor volumes are waited for.
	NodeDead bool
}

// Remaining is what keeps a node from being drained.
type Remaining struct {
	// Pods are those that must still leave, as namespace/name, sorted.
	Pods []string
	// Volumes are those that must still detach, sorted. They are looked at only once no pods remain.
	Volumes []string
}

// Empty reports whether the node is drained.
func (r Remaining) Empty() bool {
	return len(r.Pods) == 0 && len(r.Volumes) == 0
}

// String names the first few things that remain. It is empty if nothing does.
func (r Remaining) String() string {
	switch {
	case len(r.Pods) > 0:
		return "waiting for " + enumerate("pod", r.Pods) + " to leave"
	case len(r.Volumes) > 0:
		return "waiting for " + enumerate("volume", r.Volumes) + " to detach"
	default:
		return ""
	}
}

// Remaining reads what is still on the node. It writes nothing.
func (d Drainer) Remaining(ctx context.Context) (Remaining, error) {
	pods, err := d.sortPods(ctx)
	if err != nil {
		return Remaining{}, err
	}
	return d.remaining(ctx, pods)
}

// Evict asks once for the eviction of each pod whose turn it is, and does not wait for any to leave.
// It spends at most ten seconds on evictions, and makes none after ctx has ended.
//
// The message says what still holds the drain, a refused eviction included, and is empty if nothing
// does. An error means that the node's pods or volumes could not be read.
func (d Drainer) Evict(ctx context.Context) (string, error) {
	pods, err := d.sortPods(ctx)
	if err != nil {
		return "", err
	}
	if len(pods.judged.Pods()) > 0 {
		result := d.helper(evictingByUID{d.Workload}).EvictPods(ctx, pods.judged)
		if d.NodeDead {
			result.PodsDeletionTimestampSet = nil
		}
		if message := explain(result); message != "" {
			return message, nil
		}
	}
	return d.stillThere(ctx, pods)
}

// stillThere says what remains once pods have been told to leave. On a dead node that is all they had to do.
func (d Drainer) stillThere(ctx context.Context, told nodePods) (string, error) {
	if d.NodeDead {
		remaining, err := d.Remaining(ctx)
		return remaining.String(), err
	}
	remaining, err := d.remaining(ctx, told)
	return remaining.String(), err
}

func (d Drainer) remaining(ctx context.Context, pods nodePods) (Remaining, error) {
	if leaving := pods.judged.Pods(); len(leaving) > 0 {
		return Remaining{Pods: podNames(leaving)}, nil
	}
	if _, excluded := d.Machine.Annotations[clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation]; excluded || d.NodeDead {
		return Remaining{}, nil
	}
	volumes, err := d.volumesToDetach(ctx, pods.staying)
	if err != nil {
		return Remaining{}, fmt.Errorf("reading the volumes of Node %s: %w", d.Node.Name, err)
	}
	return Remaining{Volumes: volumes}, nil
}

func (d Drainer) helper(workload client.Client) *capidrain.Helper {
	return &capidrain.Helper{Client: d.Management, RemoteClient: workload, GracePeriodSeconds: d.grace()}
}

// grace is negative for each pod's own. It is never zero, which would drop the Pod object while its containers still run.
func (d Drainer) grace() int {
	if d.GracePeriodSeconds == nil {
		return -1
	}
	return max(1, int(*d.GracePeriodSeconds))
}
