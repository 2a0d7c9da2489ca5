package controllers

import (
	"context"
	"errors"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hooks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/survey"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinedrainrules,verbs=list;watch

// answer adds to the facts what a step asks for, and reports whether it asked. What cannot be read counts as
// a problem.
func (s *scope) answer(ctx context.Context, step lifecycle.Step) bool {
	ctx, cancel := notAfter(ctx, step.NotAfter)
	defer cancel()
	switch step.Action {
	case lifecycle.CheckMethod:
		s.MethodCheck = finding("", s.checkMethod(ctx, step.Order))
	case lifecycle.InspectDrain:
		remaining, err := s.drainer().Remaining(ctx)
		s.Remaining = finding(remaining.String(), err)
	case lifecycle.Evict:
		s.Remaining = finding(s.drainer().Evict(ctx))
	case lifecycle.ForceOut:
		s.Remaining = finding(s.drainer().Force(ctx))
	case lifecycle.ListPods:
		pods, err := survey.PodsOn(ctx, s.workload, s.Node.Name)
		s.Pods = &lifecycle.PodList{Finding: *finding("", err), Items: pods}
	case lifecycle.TakeSurvey:
		baseline, err := s.baseline(ctx)
		s.Baseline = &lifecycle.Survey{Finding: *finding("", err), Baseline: baseline}
	case lifecycle.InspectControlPlane:
		s.ControlPlane = finding(survey.ControlPlane(ctx, s.workload, s.peers))
	case lifecycle.InspectWorkloads:
		s.Recovery = finding(survey.NotReady(ctx, s.workload, step.Workloads))
	case lifecycle.ListJobs:
		jobs, err := s.hooks().List(ctx, s.Now)
		s.Jobs = &lifecycle.JobList{Finding: *finding("", err), Items: jobs, Refused: map[string]string{}}
	case lifecycle.CreateJob:
		s.createJob(ctx, step.Hook)
	default:
		return false
	}
	return true
}

func finding(problem string, err error) *lifecycle.Finding {
	if err != nil {
		problem = prose.Failure(err)
	}
	return &lifecycle.Finding{Problem: problem}
}

func (s *scope) baseline(ctx context.Context) (stored.Baseline, error) {
	var baseline stored.Baseline
	var err error
	settings := s.Clearance.Settings
	if settings.LoadBalancerSeconds == nil {
		if baseline.LoadBalancers, err = survey.HasLoadBalancers(ctx, s.workload); err != nil {
			return baseline, err
		}
	}
	if settings.SkipDrain || !settings.Verify.Workloads {
		return baseline, nil
	}
	pods, err := s.drainer().Leaving(ctx)
	if err != nil {
		return baseline, err
	}
	baseline.Workloads, err = survey.Workloads(ctx, s.workload, pods)
	return baseline, err
}

func (s *scope) createJob(ctx context.Context, hook rules.Hook) {
	switch job, err := s.hooks().Create(ctx, hook, s.Now); {
	case errors.Is(err, hooks.ErrRefused):
		s.Jobs.Refused[hook.ID()] = prose.Failure(err)
	case err != nil:
		s.Jobs.Finding = *finding("", err)
	default:
		s.Jobs.Items = append(s.Jobs.Items, job)
	}
}

func (s *scope) hooks() hooks.Runner {
	progress, _ := stored.ProgressOf(s.Record)
	return hooks.Runner{Workload: s.workload, Subject: hooks.Subject{
		Namespace: s.Record.Namespace, Cluster: s.Cluster.Name, Machine: s.Record.Spec.MachineName, Reboot: s.Record.Name,
		Node: progress.Attempt.NodeName, StartedAt: progress.Attempt.StartedAt,
	}}
}
