package controllers

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// profiling is one pass of the profiler over a Cluster.
type profiling struct {
	*env
	batch
	cluster  *clusterv1.Cluster
	profiles []rebootv1.HostProfile
	// resolved are those that select the Cluster and are not deleted.
	resolved []*profile.Resolved
	// sums are by the names of the profiles: a fleet has few kinds of Machine.
	sums map[string]profileSum
	pods map[string]*corev1.Pod
	// probes counts the pods that look for drift.
	probes int
	// stale means that a profile has changed since the pass read it. That change brings another pass.
	stale bool
}

type profileSum struct {
	profile.Desired
	trouble stored.Cause
}

// applyProfiles takes each Machine one step towards its HostProfiles. Each write wakes it for the next.
func (e *env) applyProfiles(ctx context.Context, objects admission.Objects, decision admission.Decision) (time.Time, error) {
	cluster := objects.Cluster
	if !mayRunPods(objects) {
		return time.Time{}, nil
	}
	p := &profiling{env: e, cluster: cluster, profiles: objects.Profiles, sums: map[string]profileSum{}}
	if err := p.gather(ctx); err != nil {
		return time.Time{}, err
	}
	// Updates under way go first, since their reboots hold slots.
	for _, underWay := range []bool{true, false} {
		for i := range decision.Verdicts {
			if v := &decision.Verdicts[i]; (v.Profile.State.Update != nil) == underWay {
				p.advance(ctx, v)
			}
		}
	}
	for _, pod := range p.pods {
		p.do(func() error { return p.deleteOrphan(ctx, pod) })
	}
	return p.again, p.err
}

// advance takes the Machine's pod out of p.pods, so that only orphans are left there.
func (p *profiling) advance(ctx context.Context, v *admission.Verdict) {
	name := converge.PodName(v.Machine.Name)
	pod := p.pods[name]
	if delete(p.pods, name); admission.Paused(p.cluster, v.Machine) != "" {
		return
	}
	facts := p.facts(v, pod)
	if facts.Pod.Stalled(facts.Now) {
		var err error
		if facts.Pod.NoOrder, err = p.lacksOrder(ctx, pod); err != nil {
			p.err = cmp.Or(p.err, err)
		}
	}
	if step := converge.Next(facts); step.Action == converge.Wait {
		p.comeBack(step.At)
	} else if p.mayTake(step) {
		p.do(func() error { return p.take(ctx, facts, step, pod) })
	}
}

func (p *profiling) gather(ctx context.Context) (err error) {
	// Admission reads none until a Machine shows that it has one.
	if p.profiles == nil {
		if p.profiles, err = snapshot.Profiles(ctx, p.client, p.cluster.Namespace); err != nil {
			return err
		}
	}
	for i := range p.profiles {
		if stored.Deleted(&p.profiles[i]) {
			continue
		}
		resolved, err := p.Sources.Resolve(ctx, &p.profiles[i])
		if err != nil {
			return err
		}
		if resolved.SelectsCluster(p.cluster) {
			p.resolved = append(p.resolved, resolved)
		}
	}
	slices.SortFunc(p.resolved, func(a, b *profile.Resolved) int { return strings.Compare(a.Name, b.Name) })

	p.pods, err = p.hostPods(ctx, p.cluster, rebootv1.HostPodProfile, rebootv1.HostPodDrift)
	for _, pod := range p.pods {
		if pod.Labels[rebootv1.HostPodLabel] == rebootv1.HostPodDrift {
			p.probes++
		}
	}
	return err
}

func (p *profiling) facts(v *admission.Verdict, pod *corev1.Pod) converge.Facts {
	var selected []*profile.Resolved
	key := ""
	for _, resolved := range p.resolved {
		if resolved.Selects(p.cluster, v.Machine) {
			selected, key = append(selected, resolved), key+"/"+resolved.Name
		}
	}
	sum, known := p.sums[key]
	if !known {
		sum.Desired, sum.trouble = profile.Merge(selected)
		p.sums[key] = sum
	}
	return converge.Facts{
		Finding: v.ProfileFinding(), Desired: sum.Manifest, Bundle: sum.Bundle, Trouble: sum.trouble,
		Pod: profilePodFacts(pod), Failed: v.Phase == rebootv1.PhaseFailed,
	}
}

func profilePodFacts(pod *corev1.Pod) *converge.Pod {
	if pod == nil {
		return nil
	}
	facts := &converge.Pod{ProfileJob: stored.ProfileJobOf(pod), Running: pod.Status.Phase == corev1.PodRunning, Ended: health.PodFinished(pod)}
	facts.Trouble, facts.NeverRan = hostpod.ProfileTrouble(pod)
	if report, given := hostpod.ProfileReport(pod); given {
		facts.Report, facts.Ended = &report, true
	}
	return facts
}

// mayTake holds probes to the bounds of those that detect a need. Those beyond wait for a pod to go, which wakes us.
func (p *profiling) mayTake(step converge.Step) bool {
	switch {
	case p.stale:
		return false
	case step.Action != converge.CreatePod || step.Job.Job != hostspec.Probe:
		return true
	case p.probes >= probesAtOnce || !p.mayProbe(&p.batch, p.cluster):
		return false
	}
	p.probes++
	return true
}
