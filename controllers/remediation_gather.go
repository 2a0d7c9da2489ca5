package controllers

import (
	"context"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/remediation"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// examine adds the Node, the rules and the records to the facts of a Machine.
func (c *remediationController) examine(ctx context.Context, f *remediation.Facts) error {
	var err error
	if f.Node, err = c.nodeOf(ctx, f.Machine); err != nil {
		f.Unreachable = prose.Failure(err)
	}
	if f.KeepOff, err = c.keepOff(ctx, f.Cluster, f.Machine, f.Node); err != nil {
		return err
	}
	if f.Unwatched, err = c.unwatched(ctx, f.Machine); err != nil {
		return err
	}
	f.Now = time.Now()
	if f.Holder, err = snapshot.Get[rebootv1.MachineReboot](ctx, c.live, f.Machine.Namespace, marks.Grantee(f.Machine)); err != nil || f.Node == nil {
		return err
	}
	name := lifecycle.NewRemedyRecord(f.Cluster, f.Machine.Name, stored.BootOf(f.Machine, f.Node), f.Now).Name
	f.Record, err = snapshot.Get[rebootv1.MachineReboot](ctx, c.live, f.Machine.Namespace, name)
	return err
}

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinehealthchecks,verbs=list

func (c *remediationController) unwatched(ctx context.Context, machine *clusterv1.Machine) (bool, error) {
	var checks clusterv1.MachineHealthCheckList
	if err := c.live.List(ctx, &checks, client.InNamespace(machine.Namespace)); err != nil {
		return false, err
	}
	return !slices.ContainsFunc(checks.Items, func(check clusterv1.MachineHealthCheck) bool {
		_, paused := check.Annotations[clusterv1.PausedAnnotation]
		return !paused && slices.Contains(check.Status.Targets, machine.Name)
	}), nil
}
