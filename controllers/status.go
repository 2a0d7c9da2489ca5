package controllers

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// editStatus writes an object's status, locked on the version that was read, and ends any hold on it.
func editStatus[T interface {
	client.Object
	DeepCopy() T
}](ctx context.Context, e *env, old T, edit func(T)) error {
	next := old.DeepCopy()
	edit(next)
	err := e.versions.Replace(old, next, func(patch client.Patch) error { return e.client.Status().Patch(ctx, next, patch) })
	if err == nil {
		e.holds.Written(old.GetUID())
	}
	return err
}

func (e *env) writeStatus(ctx context.Context, old *rebootv1.MachineReboot, status rebootv1.MachineRebootStatus) error {
	return editStatus(ctx, e, old, func(record *rebootv1.MachineReboot) { record.Status = status })
}

func (e *env) writePassStatus(ctx context.Context, old *rebootv1.RollingReboot, status rebootv1.RollingRebootStatus) error {
	return editStatus(ctx, e, old, func(pass *rebootv1.RollingReboot) { pass.Status = status })
}
