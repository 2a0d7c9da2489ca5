package lab

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// HandOver gives the cluster's machines to another lab's provider, before its objects are moved or restored there.
// The cluster's methods then go to that lab. Its own programs run on as they are, with their data in the first lab's
// etcd, so that lab must last. clearSource is Remove for the objects that the first lab still has.
func (c *Cluster) HandOver(target *Lab) (clearSource func(context.Context) error, err error) {
	if c.spec.SelfManaged || c.hasMetal3() {
		return nil, fmt.Errorf("handing over the cluster %s: the lab cannot move one that manages itself or has Metal3 hosts", c.Key())
	}
	if err := target.receive(c); err != nil {
		return nil, err
	}
	_, shared := c.lab.forget(c)
	source, wholeNamespace := c.management, c.ownsNamespace && !shared
	c.lab, c.management, c.reusable = target, target.Management.Client, false
	return func(ctx context.Context) error {
		if err := c.pauseMachines(ctx, source); err != nil {
			return err
		}
		return c.removeObjects(ctx, source, wholeNamespace)
	}, nil
}

// pauseMachines keeps Cluster API from draining and deleting the Nodes of Machines that are about to be removed. It
// marks each Machine, since a cache could show a Machine's deletion before the Cluster's pause.
func (c *Cluster) pauseMachines(ctx context.Context, management client.Client) error {
	var machines clusterv1.MachineList
	if err := management.List(ctx, &machines, client.InNamespace(c.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: c.Name}); err != nil {
		return err
	}
	for _, machine := range machines.Items {
		patch := client.MergeFrom(machine.DeepCopy())
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, clusterv1.PausedAnnotation, "")
		if err := management.Patch(ctx, &machine, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("pausing the Machine %s: %w", machine.Name, err)
		}
	}
	return nil
}

func (l *Lab) receive(c *Cluster) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.clusters[c.Key()] != nil {
		return fmt.Errorf("handing over the cluster %s: the other lab has one of that name", c.Key())
	}
	l.clusters[c.Key()] = c
	return nil
}
