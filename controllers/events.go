package controllers

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// What an event says was being done.
const (
	rebootAction = "Reboot"
	updateAction = "Update"
	notifyAction = "Notify"
)

// emit records an event. The related object may be nil.
func (e *env) emit(subject, related runtime.Object, action string, event lifecycle.Event) {
	kind := corev1.EventTypeNormal
	if event.Warning {
		kind = corev1.EventTypeWarning
	}
	e.events.Eventf(subject, related, kind, event.Reason, action, "%s", prose.Note(event.Message))
}

// publish logs an event too.
func (e *env) publish(ctx context.Context, subject client.Object, action string, event lifecycle.Event) {
	ctrl.LoggerFrom(ctx).Info(prose.Note(event.Message), "reason", event.Reason, "subject", client.ObjectKeyFromObject(subject))
	e.emit(subject, nil, action, event)
}

// tell publishes an event on a record, and repeats it on its Machine, which may be nil.
func (e *env) tell(ctx context.Context, record *rebootv1.MachineReboot, machine *clusterv1.Machine, event lifecycle.Event) {
	e.publish(ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("Machine", record.Spec.MachineName)), record, rebootAction, event)
	if machine != nil {
		e.emit(machine, record, rebootAction, aboutReboot(event))
	}
}

// announce publishes an event, which may be nil, on any object but a record.
func (e *env) announce(ctx context.Context, subject client.Object, event *lifecycle.Event) {
	if event != nil {
		e.publish(ctx, subject, rebootAction, aboutReboot(*event))
	}
}

// aboutReboot makes a reason clear among the events of others.
func aboutReboot(event lifecycle.Event) lifecycle.Event {
	event.Reason = rebootAction + event.Reason
	return event
}
