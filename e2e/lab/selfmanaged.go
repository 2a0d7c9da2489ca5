package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
)

// newPlane gives a cluster that manages itself only what the management cluster lacks. The caller holds the lab's lock.
func (c *Cluster) newPlane(spec kube.Spec) (*kube.ControlPlane, error) {
	if plane := c.takeSpare(); plane != nil {
		return plane, nil
	}
	if !c.spec.SelfManaged {
		return kube.New(spec)
	}
	for key, other := range c.lab.clusters {
		if other.spec.SelfManaged {
			return nil, fmt.Errorf("ClusterSpec.SelfManaged: the management cluster already is %s; remove that first", key)
		}
	}
	spec.Controllers = slices.DeleteFunc(slices.Clone(spec.Controllers), func(name string) bool { return slices.Contains(managementControllers, name) })
	return c.lab.management.Guest(spec)
}

// clearNodes leaves the management cluster as it was, with no Nodes and no pods.
func (c *Cluster) clearNodes(ctx context.Context) error {
	var pods corev1.PodList
	err := errors.Join(c.management.List(ctx, &pods), c.management.DeleteAllOf(ctx, &corev1.Node{}))
	for i := range pods.Items {
		err = errors.Join(err, client.IgnoreNotFound(c.management.Delete(ctx, &pods.Items[i], client.GracePeriodSeconds(0))))
	}
	return err
}
