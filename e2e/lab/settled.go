package lab

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
)

const (
	waitTimeout  = 5 * time.Minute
	pollInterval = 500 * time.Millisecond
)

// WaitSettled waits until each group has its replicas, every Machine is Available and up to date, the
// Cluster and its MachineDeployments say so too, and pods can be scheduled. A MachineDeployment with an
// external Machine counts as well, so add that after CreateCluster.
func (c *Cluster) WaitSettled(ctx context.Context) error {
	return c.waitFor(ctx, "the cluster to settle", c.controlPlaneSettled, c.workersSettled, c.machinesSettled, c.workloadSettled)
}

// waitFor polls until all checks pass in one round, and gives up early if one of the lab's programs has died.
func (c *Cluster) waitFor(ctx context.Context, what string, checks ...func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	var last error
	for {
		err := firstFailure(ctx, checks)
		if err == nil {
			return nil
		}
		if died := errors.Join(c.lab.Err(), c.Err()); died != nil {
			return fmt.Errorf("waiting for %s: %w", what, died)
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s (%w): %w", what, ctx.Err(), last)
		case <-time.After(pollInterval):
		}
	}
}

func firstFailure(ctx context.Context, checks []func(context.Context) error) error {
	for _, check := range checks {
		if err := check(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) controlPlaneSettled(ctx context.Context) error {
	plane, cluster := &provider.LabControlPlane{}, &clusterv1.Cluster{}
	err := errors.Join(
		c.management.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: c.ControlPlaneName()}, plane),
		c.management.Get(ctx, c.Key(), cluster))
	if err != nil {
		return err
	}
	counted := ptr.Deref(cluster.Status.ControlPlane, clusterv1.ClusterControlPlaneStatus{})
	if plane.Status.ObservedGeneration != plane.Generation ||
		!meta.IsStatusConditionFalse(plane.Status.Conditions, clusterv1.RollingOutCondition) ||
		!allAre(plane.Spec.Replicas, counted.DesiredReplicas, counted.Replicas, counted.AvailableReplicas, counted.UpToDateReplicas) {
		return fmt.Errorf("the control plane does not have exactly %d Machines, available and up to date", plane.Spec.Replicas)
	}
	for _, kind := range []string{clusterv1.ClusterInfrastructureReadyCondition, clusterv1.ClusterAvailableCondition} {
		if !meta.IsStatusConditionTrue(cluster.Status.Conditions, kind) {
			return fmt.Errorf("the Cluster's condition %s is not True", kind)
		}
	}
	return nil
}

func (c *Cluster) workersSettled(ctx context.Context) error {
	var list clusterv1.MachineDeploymentList
	if err := c.management.List(ctx, &list, client.InNamespace(c.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: c.Name}); err != nil {
		return err
	}
	for _, d := range list.Items {
		desired := ptr.Deref(d.Spec.Replicas, 0)
		if d.Status.ObservedGeneration != d.Generation ||
			!meta.IsStatusConditionFalse(d.Status.Conditions, clusterv1.MachineDeploymentRollingOutCondition) ||
			!allAre(desired, d.Status.Replicas, d.Status.AvailableReplicas, d.Status.UpToDateReplicas) {
			return fmt.Errorf("the MachineDeployment %s does not have exactly %d Machines, available and up to date", d.Name, desired)
		}
		if err := c.rolledOut(ctx, &d); err != nil {
			return err
		}
	}
	return nil
}

// rolledOut looks at the Machines themselves, since the counters lag a RollOut.
func (c *Cluster) rolledOut(ctx context.Context, d *clusterv1.MachineDeployment) error {
	machines, err := c.WorkerMachines(ctx, d.Name)
	for _, machine := range machines {
		if want := d.Spec.Template.Spec.Bootstrap.DataSecretName; want != nil && !ptr.Equal(machine.Spec.Bootstrap.DataSecretName, want) {
			return fmt.Errorf("the Machine %s is still to be replaced", machine.Name)
		}
	}
	return err
}

func allAre(want int32, counters ...*int32) bool {
	for _, counter := range counters {
		if ptr.Deref(counter, 0) != want {
			return false
		}
	}
	return true
}

func (c *Cluster) machinesSettled(ctx context.Context) error {
	machines, err := c.Machines(ctx)
	for _, machine := range machines {
		if !machine.DeletionTimestamp.IsZero() || !meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineAvailableCondition) {
			return fmt.Errorf("the Machine %s is not Available", machine.Name)
		}
	}
	return err
}

func (c *Cluster) workloadSettled(ctx context.Context) error {
	var nodes corev1.NodeList
	if err := c.Workload.Client.List(ctx, &nodes); err != nil {
		return err
	}
	for _, node := range nodes.Items {
		for _, taint := range node.Spec.Taints {
			if taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable || taint.Key == clusterv1.NodeUninitializedTaint.Key {
				return fmt.Errorf("the Node %s has the taint %s", node.Name, taint.Key)
			}
		}
	}
	return c.Workload.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "default"}, &corev1.ServiceAccount{})
}
