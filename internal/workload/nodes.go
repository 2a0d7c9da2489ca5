package workload

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Nodes lists a cluster's Nodes from the cache. They must not be changed.
func (c *Clusters) Nodes(ctx context.Context, cluster client.ObjectKey) ([]corev1.Node, error) {
	reader, err := c.Cached(ctx, cluster)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	var nodes corev1.NodeList
	err = reader.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
	return nodes.Items, err
}

// Node reads a Machine's Node by name. It is nil if there is none, or the name has passed to another host.
func Node(ctx context.Context, reader client.Reader, name string, machine *clusterv1.Machine) (*corev1.Node, error) {
	if name == "" {
		return nil, nil
	}
	node := &corev1.Node{}
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if machine != nil && node.Spec.ProviderID != "" && node.Spec.ProviderID != machine.Spec.ProviderID {
		return nil, nil
	}
	return node, nil
}

// LiveNode reads a Machine's Node from its API server. It is nil if there is none.
func (c *Clusters) LiveNode(ctx context.Context, machine *clusterv1.Machine) (*corev1.Node, error) {
	live, err := c.GetUncachedClient(ctx, ClusterKey(machine))
	if err != nil {
		return nil, err
	}
	return Node(ctx, live, machine.Status.NodeRef.Name, machine)
}
