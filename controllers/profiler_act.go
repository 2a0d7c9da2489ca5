package controllers

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/apireply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=hostprofiles,verbs=patch

func (p *profiling) take(ctx context.Context, f converge.Facts, step converge.Step, pod *corev1.Pod) error {
	if current, err := p.current(ctx, f, step); err != nil || !current {
		return err
	}
	switch step.Action {
	case converge.WriteProfile:
		p.stale = true
		return p.client.Patch(ctx, step.Profile, locked.On(step.OldProfile))
	case converge.WriteNode:
		err := p.editNode(ctx, p.cluster, f.Node, func(node *corev1.Node) { step.Node.DeepCopyInto(node) })
		if err == nil || lostRace(err) {
			return err
		}
		return p.noteRefusal(ctx, f.Machine, converge.NodeRefused(f, prose.Failure(err), apireply.Refused(err)), err)
	case converge.DeletePod:
		return p.deletePod(ctx, p.cluster, pod, hostpod.DeleteProfile)
	case converge.CreatePod, converge.Supply:
		return p.createPod(ctx, f, step, pod)
	default:
		if err := p.client.Patch(ctx, step.Machine, locked.On(f.Machine)); err != nil {
			return err
		}
		if p.tellNews(ctx, step); step.Order == nil {
			return nil
		}
		return p.createPod(ctx, f, step, pod)
	}
}

// current asks the API server whether a step's facts still hold, where no lock on its write would. If they do not,
// the cache wakes us once it has caught up.
func (p *profiling) current(ctx context.Context, f converge.Facts, step converge.Step) (bool, error) {
	if step.Action == converge.Send || step.Action == converge.Supply {
		// A failure elsewhere, however recent, must stop this.
		live, err := snapshot.Profiles(ctx, p.live, p.cluster.Namespace)
		if p.stale = !slices.Equal(versionsOf(live), versionsOf(p.profiles)); p.stale || err != nil {
			return false, err
		}
	}
	if step.Action == converge.Send || step.Action == converge.WriteMachine {
		return true, nil
	}
	machine, err := snapshot.Get[clusterv1.Machine](ctx, p.live, f.Machine.Namespace, f.Machine.Name)
	return machine != nil && machine.Annotations[rebootv1.HostProfileAnnotation] == f.Machine.Annotations[rebootv1.HostProfileAnnotation], err
}

func versionsOf(profiles []rebootv1.HostProfile) []string {
	versions := make([]string, len(profiles))
	for i := range profiles {
		versions[i] = profiles[i].Name + "/" + profiles[i].ResourceVersion
	}
	slices.Sort(versions)
	return versions
}

func (p *profiling) tellNews(ctx context.Context, step converge.Step) {
	if step.News.Reason != "" {
		p.publish(ctx, step.Machine, updateAction, lifecycle.Event{Warning: step.Warning, Reason: "HostProfile" + step.News.Reason, Message: step.News.Message})
	}
}

func (p *profiling) lacksOrder(ctx context.Context, pod *corev1.Pod) (bool, error) {
	live, err := p.Workloads.Live(ctx, p.cluster)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, workloadTimeout)
	defer cancel()
	return hostpod.LacksOrder(ctx, live, pod)
}

// createPod creates the step's pod, or what the existing one lacks. It stores a refusal on the Machine, where it shows.
func (p *profiling) createPod(ctx context.Context, f converge.Facts, step converge.Step, existing *corev1.Pod) error {
	live, err := p.Workloads.Live(ctx, p.cluster)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, workloadTimeout)
	defer cancel()
	if step.Action == converge.Supply {
		err = hostpod.CreateOrder(limited, live, existing, step.Order)
	} else {
		err = hostpod.CreateProfile(limited, live, hostpod.ProfileRequest{
			Name: converge.PodName(f.Machine.Name), NodeName: f.Node.Name, Job: step.Job, Order: step.Order, Options: p.podOptions(f.Rules.Settings),
		})
	}
	if !errors.Is(err, hostpod.ErrRefused) {
		return err
	}
	if step.Machine != nil {
		f.Machine = step.Machine
	}
	return p.noteRefusal(ctx, f.Machine, converge.Refused(f, step.Job, prose.Failure(err)), err)
}

// noteRefusal returns the refusal itself if the Machine shows it already, so that the next try is backed off.
func (p *profiling) noteRefusal(ctx context.Context, old, noted *clusterv1.Machine, refusal error) error {
	if maps.Equal(old.Annotations, noted.Annotations) {
		return refusal
	}
	return p.client.Patch(ctx, noted, locked.On(old))
}

// deleteOrphan spares a pod whose Machine only the cache lacks.
func (p *profiling) deleteOrphan(ctx context.Context, pod *corev1.Pod) error {
	machine, err := snapshot.Get[clusterv1.Machine](ctx, p.live, p.cluster.Namespace, stored.ProfileJobOf(pod).Machine)
	if err != nil || (machine != nil && converge.PodName(machine.Name) == pod.Name) {
		return err
	}
	return p.deletePod(ctx, p.cluster, pod, hostpod.DeleteProfile)
}
