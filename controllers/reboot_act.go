package controllers

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/drain"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=patch

// act takes a step that writes.
func (s *scope) act(ctx context.Context, step lifecycle.Step) error {
	ctx, cancel := notAfter(ctx, step.NotAfter)
	defer cancel()
	switch step.Action {
	case lifecycle.WriteRecord:
		return s.writeRecord(ctx, step)
	case lifecycle.WriteMachine:
		return s.told(ctx, step, s.client.Patch(ctx, step.Machine, locked.On(s.Machine)))
	case lifecycle.WriteCluster:
		return s.client.Patch(ctx, step.Cluster, locked.On(s.Cluster))
	case lifecycle.ResumeJob:
		return s.hooks().Resume(ctx, step.Job)
	case lifecycle.DeleteJob:
		return s.told(ctx, step, s.hooks().Delete(ctx, step.Job))
	case lifecycle.WriteNode:
		return s.workload.Patch(ctx, step.Node, locked.On(s.Node))
	case lifecycle.Issue:
		if err := s.writeRecord(ctx, step); err != nil {
			return err
		}
		// As a step of its own it reads the clock again, which may have been set meanwhile.
		step.Action = lifecycle.Deliver
		return s.act(ctx, step)
	case lifecycle.Deliver:
		return s.deliver(ctx, step.Order)
	case lifecycle.Retract:
		return s.retract(ctx)
	default:
		return fmt.Errorf("the step %s writes nothing", step.Action)
	}
}

func (s *scope) writeRecord(ctx context.Context, step lifecycle.Step) error {
	if err := s.client.Patch(ctx, step.Record, locked.On(s.Record)); err != nil {
		return err
	}
	if s.Cluster != nil {
		s.Metrics.Wrote(client.ObjectKeyFromObject(s.Cluster), s.Record, step.Record, time.Now())
	}
	s.Record = step.Record
	return s.told(ctx, step, nil)
}

// told emits a step's event if its write has succeeded.
func (s *scope) told(ctx context.Context, step lifecycle.Step, err error) error {
	if err == nil && step.Event != nil {
		s.tell(ctx, s.Record, s.Machine, *step.Event)
	}
	return err
}

func (s *scope) drainer() drain.Drainer {
	settings := s.Clearance.Settings
	return drain.Drainer{
		Management: s.client, Workload: s.workload,
		Cluster: s.Cluster, Machine: s.Machine, Node: s.Node,
		GracePeriodSeconds: settings.GracePeriodSeconds, PodSelector: settings.DrainedPods,
		NodeDead: !rules.RunsInPod(s.Clearance.Method) && health.KubeletSilent(s.Node),
	}
}

// notAfter keeps a slow request, or a manager that was frozen, from acting after the window has closed.
func notAfter(ctx context.Context, limit time.Time) (context.Context, context.CancelFunc) {
	if limit.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, limit)
}
