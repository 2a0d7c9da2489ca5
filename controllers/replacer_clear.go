package controllers

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/drain"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/replace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=*,verbs=get

func (c *replacer) inspect(ctx context.Context, cluster *clusterv1.Cluster, entry stored.Replacement) *replace.Remains {
	infrastructure, err := snapshot.Metadata(ctx, c.live, c.mapper, cluster.Namespace, entry.Infrastructure)
	remains := &replace.Remains{InfrastructureGone: err == nil && infrastructure == nil}
	// Without a name, the list would be of the pods that are on no Node.
	if remains.InfrastructureGone && entry.NodeName != "" {
		remains.Leftovers, err = c.leftovers(ctx, cluster, entry.NodeName)
	}
	if err != nil {
		remains.Problem = prose.Failure(err)
	}
	return remains
}

// leftovers reads the Node last, as replace.Remains asks.
func (c *replacer) leftovers(ctx context.Context, cluster *clusterv1.Cluster, nodeName string) (replace.Leftovers, error) {
	ctx, cancel := context.WithTimeout(ctx, workloadTimeout)
	defer cancel()
	live, err := c.Workloads.Live(ctx, cluster)
	if err != nil {
		return replace.Leftovers{}, err
	}
	var pods corev1.PodList
	if err := live.List(ctx, &pods, client.MatchingFields{"spec.nodeName": nodeName}); err != nil {
		return replace.Leftovers{}, err
	}
	attachments, err := drain.AttachmentsOf(ctx, live, nodeName)
	if err != nil {
		return replace.Leftovers{}, err
	}
	node, err := workload.Node(ctx, live, nodeName, nil)
	return replace.Leftovers{Pods: pods.Items, Attachments: attachments, Node: node}, err
}

// deleteLeftovers goes by UID, since a StatefulSet gives a new pod the old one's name at once.
func (c *replacer) deleteLeftovers(ctx context.Context, cluster *clusterv1.Cluster, left replace.Leftovers) error {
	live, err := c.Workloads.Live(ctx, cluster)
	if err != nil {
		return err
	}
	var errs []error
	remove := func(object client.Object) {
		if err := live.Delete(ctx, object, client.GracePeriodSeconds(0), client.Preconditions{UID: new(object.GetUID())}); !lostRace(err) {
			errs = append(errs, err)
		}
	}
	for i := range left.Pods {
		remove(&left.Pods[i])
	}
	for i := range left.Attachments {
		remove(&left.Attachments[i])
	}
	if left.Node != nil {
		remove(left.Node)
	}
	return errors.Join(errs...)
}

func (c *replacer) releaseAttachments(ctx context.Context, cluster *clusterv1.Cluster, left replace.Leftovers) error {
	live, err := c.Workloads.Live(ctx, cluster)
	if err != nil {
		return err
	}
	for i := range left.Attachments {
		old := &left.Attachments[i]
		attachment := old.DeepCopy()
		attachment.Finalizers = nil
		if err := live.Patch(ctx, attachment, locked.On(old)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
