package controllers

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/drain"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinedrainrules,verbs=list;watch

// answer adds to the facts what a step asks for, and reports whether it asked. What cannot be read counts as
// a problem.
func (s *scope) answer(ctx context.Context, step lifecycle.Step) bool {
	ctx, cancel := notAfter(ctx, step.NotAfter)
	defer cancel()
	switch step.Action {
	case lifecycle.CheckPod:
		s.PodCheck = finding("", hostpod.Check(ctx, s.workload, s.podRequest(step.Order)))
	case lifecycle.InspectDrain:
		remaining, err := s.drainer().Remaining(ctx)
		s.Remaining = finding(remaining.String(), err)
	case lifecycle.Evict:
		s.Remaining = finding(s.drainer().Evict(ctx))
	default:
		return false
	}
	return true
}

func finding(problem string, err error) *lifecycle.Finding {
	if err != nil {
		problem = prose.Text(err.Error())
	}
	return &lifecycle.Finding{Problem: problem}
}

// act takes a step that writes.
func (s *scope) act(ctx context.Context, step lifecycle.Step) error {
	ctx, cancel := notAfter(ctx, step.NotAfter)
	defer cancel()
	switch step.Action {
	case lifecycle.WriteRecord:
		return s.writeRecord(ctx, step)
	case lifecycle.WriteMachine:
		return s.client.Patch(ctx, step.Machine, lockedOn(s.Machine))
	case lifecycle.WriteNode:
		return s.workload.Patch(ctx, step.Node, lockedOn(s.Node))
	case lifecycle.Issue:
		if err := s.writeRecord(ctx, step); err != nil {
			return err
		}
		return hostpod.Create(ctx, s.workload, s.podRequest(step.Order))
	case lifecycle.CreatePod:
		return hostpod.Create(ctx, s.workload, s.podRequest(step.Order))
	case lifecycle.DeletePod:
		return hostpod.Delete(ctx, s.workload, s.pod)
	default:
		return fmt.Errorf("the step %s writes nothing", step.Action)
	}
}

func (s *scope) writeRecord(ctx context.Context, step lifecycle.Step) error {
	if err := s.client.Patch(ctx, step.Record, lockedOn(s.Record)); err != nil {
		return err
	}
	s.Record = step.Record
	if step.Event != nil {
		s.tell(ctx, s.Record, s.Machine, *step.Event)
	}
	return nil
}

func (s *scope) drainer() drain.Drainer {
	settings := s.Clearance.Settings
	return drain.Drainer{
		Management: s.client, Workload: s.workload,
		Cluster: s.Cluster, Machine: s.Machine, Node: s.Node,
		GracePeriodSeconds: settings.GracePeriodSeconds, PodSelector: settings.DrainedPods,
	}
}

func (s *scope) podRequest(order stored.Order) hostpod.Request {
	options := s.Clearance.Settings.HostPod
	options.Image = cmp.Or(options.Image, s.HostHelperImage)
	return hostpod.Request{
		Name:     lifecycle.PodName(s.Record.Name, s.Record.Spec.MachineName),
		NodeName: s.Node.Name, BootID: order.BootID, Deadline: order.Deadline,
		Annotations: order.Annotations(), Options: options,
	}
}

// notAfter keeps a slow request, or a manager that was frozen, from acting after the window has closed.
func notAfter(ctx context.Context, limit time.Time) (context.Context, context.CancelFunc) {
	if limit.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, limit)
}
