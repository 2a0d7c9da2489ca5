package controllers

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/replace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// readDelivery finds the record's order, wherever it is. BareMetalHosts are not cached, so only a live look sees theirs.
func (s *scope) readDelivery(ctx context.Context, hint *rebootv1.MachineReboot, live bool) error {
	progress, _ := stored.ProgressOf(hint)
	s.onHost = progress.Attempt.Method == rebootv1.MethodMetal3 || (s.Machine != nil && s.Machine.Spec.InfrastructureRef.Kind == rules.Metal3MachineKind)
	switch {
	case s.pod != nil:
		s.Delivery = hostpod.Delivery(s.pod)
	case marks.AnnouncedBy(s.Node) == hint.Name:
		s.Delivery = &lifecycle.Delivery{
			Order: stored.OrderOf(s.Node), Trouble: "no reboot has been seen since the Node's condition " + rebootv1.RebootReadyCondition + " was set",
		}
		// The annotation may be gone.
		s.Delivery.Order.Method = rebootv1.MethodExternal
	case live && s.onHost:
		var err error
		if s.ordered, err = s.hosts().Ordered(ctx, hint.Namespace, lifecycle.PodName(hint.Name, hint.Spec.MachineName)); err != nil || s.ordered == nil {
			return err
		}
		if s.Delivery = (&lifecycle.Delivery{Order: stored.OrderOf(s.ordered)}); s.ordered.Waiting() {
			s.Delivery.Trouble = "Metal3 has yet to power off BareMetalHost " + s.ordered.Name
		}
	}
	return nil
}

// checkMethod says why an order could not be delivered. It changes nothing on the node.
func (s *scope) checkMethod(ctx context.Context, order stored.Order) (err error) {
	switch order.Method {
	case rebootv1.MethodExternal:
		return nil
	case rebootv1.MethodMetal3:
		s.host, err = s.hosts().Of(ctx, s.Machine)
		return err
	case rules.MethodReplace:
		owner, err := s.ownerOf(ctx, s.Machine)
		if why := replace.NoSuccessor(s.Machine, owner); err == nil && why != "" {
			return errors.New(why)
		}
		return err
	default:
		return hostpod.Check(ctx, s.workload, s.podRequest(order))
	}
}

// deliver writes to a Node or a host locked on the version that the checks saw.
func (s *scope) deliver(ctx context.Context, order stored.Order) error {
	switch order.Method {
	case rebootv1.MethodExternal:
		return s.editNodeStatus(ctx, func(node *corev1.Node) { marks.Announce(node, order, time.Now()) })
	case rebootv1.MethodMetal3:
		return s.hosts().Order(ctx, s.host, s.orderName(), order, s.Clearance.Settings.Method.PowerOff)
	case rules.MethodReplace:
		return s.client.Delete(ctx, s.Machine, client.Preconditions{UID: &s.Machine.UID})
	default:
		return hostpod.Create(ctx, s.workload, s.podRequest(order))
	}
}

func (s *scope) retract(ctx context.Context) error {
	switch {
	case s.pod != nil:
		return hostpod.Delete(ctx, s.workload, s.pod)
	case s.ordered != nil:
		return s.hosts().Retract(ctx, s.ordered)
	default:
		return s.editNodeStatus(ctx, marks.Unannounce)
	}
}

func (s *scope) editNodeStatus(ctx context.Context, edit func(*corev1.Node)) error {
	node := s.Node.DeepCopy()
	edit(node)
	return s.workload.Status().Patch(ctx, node, locked.On(s.Node))
}

func (s *scope) podRequest(order stored.Order) hostpod.Request {
	settings := s.Clearance.Settings
	request := hostpod.Request{
		Name: s.orderName(), NodeName: s.Node.Name, BootID: stored.KernelBootID(order.BootID), Deadline: order.Deadline,
		Annotations: order.Annotations(), Options: s.podOptions(settings),
		Method: order.Method, Command: settings.Method.Command, IgnorePackageManager: s.Clearance.Urgent,
	}
	if settings.Detection != nil {
		request.Sentinels = settings.Detection.Checks.Sentinels
	}
	return request
}

func (s *scope) orderName() string {
	return lifecycle.PodName(s.Record.Name, s.Record.Spec.MachineName)
}

func (e *env) hosts() metal3.Hosts {
	return metal3.Hosts{Client: e.client, Live: e.live}
}
