package management

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

const (
	pageSize = 500
	// atOnce is how many requests are in flight where each Cluster takes its own.
	atOnce = 16
)

// These can be read like the kinds that can be named.
const (
	Policies target.Kind = "RebootPolicy"
	Profiles target.Kind = "HostProfile"
)

// Read lists some kinds within a scope, and no others, so that a command needs few rights.
func (c *Cluster) Read(ctx context.Context, scope target.Scope, kinds ...target.Kind) (*manifest.Set, error) {
	set := &manifest.Set{}
	in := []client.ListOption{client.InNamespace(scope.Namespace)}
	members := in
	if scope.ClusterName != "" {
		members = []client.ListOption{in[0], client.MatchingLabels{clusterv1.ClusterNameLabel: scope.ClusterName}}
	}
	var err error
	wanted := func(some ...target.Kind) bool {
		return err == nil && slices.ContainsFunc(some, func(k target.Kind) bool { return slices.Contains(kinds, k) })
	}
	if wanted(target.Cluster, target.ControlPlane) || scope.Clusters != nil {
		set.Clusters, err = list(ctx, c, func(l *clusterv1.ClusterList) []clusterv1.Cluster { return l.Items }, in)
	}
	if wanted(target.Machine, target.Node) {
		set.Machines, err = list(ctx, c, func(l *clusterv1.MachineList) []clusterv1.Machine { return l.Items }, members)
	}
	if wanted(target.Deployment) {
		set.MachineDeployments, err = list(ctx, c, func(l *clusterv1.MachineDeploymentList) []clusterv1.MachineDeployment { return l.Items }, members)
	}
	if wanted(target.Pool) {
		set.MachinePools, err = list(ctx, c, func(l *clusterv1.MachinePoolList) []clusterv1.MachinePool { return l.Items }, members)
	}
	if wanted(Policies) {
		set.Policies, err = list(ctx, c, func(l *rebootv1.RebootPolicyList) []rebootv1.RebootPolicy { return l.Items }, in)
	}
	if wanted(Profiles) {
		set.Profiles, err = list(ctx, c, func(l *rebootv1.HostProfileList) []rebootv1.HostProfile { return l.Items }, in)
	}
	if wanted(target.MachineReboot) {
		set.Reboots, err = list(ctx, c, func(l *rebootv1.MachineRebootList) []rebootv1.MachineReboot { return l.Items }, members)
	}
	if wanted(target.RollingReboot) {
		set.Passes, err = list(ctx, c, func(l *rebootv1.RollingRebootList) []rebootv1.RollingReboot { return l.Items }, members)
	}
	scope.Narrow(set)
	return set, Cure(err)
}

func list[T, L any, P interface {
	*L
	client.ObjectList
}](ctx context.Context, reader client.Reader, items func(P) []T, options []client.ListOption) ([]T, error) {
	var all []T
	for next := ""; ; {
		page := P(new(L))
		if err := reader.List(ctx, page, append(slices.Clip(options), client.Limit(pageSize), client.Continue(next))...); err != nil {
			return nil, err
		}
		if all, next = append(all, items(page)...), page.GetContinue(); next == "" {
			return all, nil
		}
	}
}

// ReadAll reads all that bears on a verdict. A control plane that cannot be read is left out, with a warning.
func (c *Cluster) ReadAll(ctx context.Context, scope target.Scope) (*manifest.Set, error) {
	set, err := c.Read(ctx, scope, target.Cluster, target.Machine, target.Deployment, Policies, target.MachineReboot, target.RollingReboot)
	if err != nil {
		return nil, err
	}
	// MachinePools can be switched off, and few roles mention them.
	pools, err := c.Read(ctx, scope, target.Pool)
	if err != nil && slices.ContainsFunc(set.Machines, func(m clusterv1.Machine) bool { return admission.PoolOf(&m) != "" }) {
		return nil, err
	}
	set.MachinePools = pools.MachinePools
	// An older install lacks the CRD, and an older role the right. A verdict then says what was not checked.
	if slices.ContainsFunc(set.Machines, func(m clusterv1.Machine) bool {
		return metav1.HasAnnotation(m.ObjectMeta, rebootv1.HostProfileAnnotation)
	}) {
		profiles, _ := c.Read(ctx, target.Scope{Namespace: scope.Namespace}, Profiles)
		set.Profiles = profiles.Profiles
	}

	planes, errs := make([]*metav1.PartialObjectMetadata, len(set.Clusters)), make([]error, len(set.Clusters))
	Each(len(set.Clusters), func(i int) {
		if set.Clusters[i].Spec.ControlPlaneRef.IsDefined() {
			planes[i], errs[i] = c.controlPlane(ctx, &set.Clusters[i])
		}
	})
	for i, plane := range planes {
		if errs[i] != nil {
			set.Warnings = append(set.Warnings, fmt.Sprintf("the control plane of Cluster %s/%s cannot be read: %v", set.Clusters[i].Namespace, set.Clusters[i].Name, errs[i]))
		} else if plane != nil {
			set.Others = append(set.Others, manifest.Other{PartialObjectMetadata: *plane})
		}
	}
	return set, nil
}

// Metadata reads that of a Machine, a group, a control plane or a Cluster, which has the same form in each.
func (c *Cluster) Metadata(ctx context.Context, t target.Target) (*metav1.PartialObjectMetadata, error) {
	if t.Kind != target.ControlPlane {
		return c.metadata(ctx, clusterv1.GroupVersion.WithKind(string(t.Kind)), t.Namespace, t.Name)
	}
	cluster := &clusterv1.Cluster{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: t.Cluster}, cluster); err != nil {
		return nil, Cure(err)
	}
	if !cluster.Spec.ControlPlaneRef.IsDefined() {
		return nil, errors.New("its Cluster has no controlPlaneRef: name the Cluster, or its Machines")
	}
	return c.controlPlane(ctx, cluster)
}

func (c *Cluster) controlPlane(ctx context.Context, cluster *clusterv1.Cluster) (*metav1.PartialObjectMetadata, error) {
	ref := cluster.Spec.ControlPlaneRef
	mapping, err := c.RESTMapper().RESTMapping(ref.GroupKind())
	if err != nil {
		return nil, Cure(err)
	}
	return c.metadata(ctx, mapping.GroupVersionKind, cluster.Namespace, ref.Name)
}

func (c *Cluster) metadata(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*metav1.PartialObjectMetadata, error) {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	object.SetGroupVersionKind(kind)
	return object, Cure(err)
}

// Each calls do for 0 to n-1, several at a time.
func Each(n int, do func(i int)) {
	workqueue.ParallelizeUntil(context.Background(), atOnce, n, do)
}
