package controllers

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// probe is a Machine and its next step.
type probe struct {
	detect.Subject
	detect.Step
}

// detect keeps what each Machine knows of its need up to date, and runs the probe pods for that. Since it
// watches our pods, it also deletes the reboot pods that no record will.
func (e *env) detect(ctx context.Context, objects admission.Objects, decision admission.Decision) (time.Time, error) {
	cluster := objects.Cluster
	if !mayRunPods(objects) {
		return time.Time{}, nil
	}
	pods, err := e.hostPods(ctx, cluster, rebootv1.HostPodProbe)
	if err != nil {
		return time.Time{}, err
	}
	var b batch
	if err := e.deleteStrays(ctx, &b, objects); err != nil {
		return time.Time{}, err
	}
	var due []probe
	running := len(pods)
	for _, v := range decision.Verdicts {
		name := detect.PodName(v.Machine.Name)
		pod := pods[name]
		if delete(pods, name); admission.Paused(cluster, v.Machine) != "" {
			continue
		}
		p := probe{Subject: detect.Subject{Machine: v.Machine, Node: v.Node, Rules: v.Rules, Now: time.Now()}}
		switch p.Step = detect.Next(p.Subject, probeFacts(pod)); p.Action {
		case detect.WriteMachine:
			b.do(func() error { return e.noteFinding(ctx, p) })
		case detect.DeletePod:
			pods[name] = pod
		case detect.CreatePod:
			due = append(due, p)
		case detect.Wait:
			b.comeBack(p.At)
		}
	}
	for _, pod := range pods {
		b.do(func() error { return e.deletePod(ctx, cluster, pod, hostpod.Delete) })
	}
	// Those beyond the bound wait for a pod to go, which wakes us.
	slices.SortStableFunc(due, func(a, b probe) int { return a.At.Compare(b.At) })
	for _, p := range due[:min(len(due), max(probesAtOnce-running, 0))] {
		if !e.mayProbe(&b, cluster) {
			break
		}
		b.do(func() error { return e.createProbe(ctx, cluster, p) })
	}
	return b.again, b.err
}

func probeFacts(pod *corev1.Pod) *detect.Pod {
	if pod == nil {
		return nil
	}
	facts := &detect.Pod{UID: string(pod.UID), Probe: stored.ProbeOf(pod), Ended: health.PodFinished(pod), Trouble: hostpod.ProbeTrouble(pod)}
	if report, given := hostpod.ProbeReport(pod); given {
		facts.Report = &report
	}
	return facts
}

func (e *env) noteFinding(ctx context.Context, p probe) error {
	if err := e.client.Patch(ctx, p.Step.Machine, locked.On(p.Subject.Machine)); err != nil {
		return err
	}
	before, after := detect.Assess(p.Subject), detect.Assess(detect.Subject{Machine: p.Step.Machine, Node: p.Node, Rules: p.Rules, Now: p.Now})
	if p.Answer != "" {
		e.Metrics.Probed(workload.ClusterKey(p.Step.Machine), p.Answer)
	}
	switch news := (lifecycle.Event{Warning: true, Message: after.Words()}); {
	case after.State == detect.Failed && before.State != detect.Failed:
		news.Reason = rebootv1.ProbeFailedReason
		e.announce(ctx, p.Step.Machine, &news)
	case after.State == detect.Needed && after.Attempts > 0 && (before.Since.IsZero() || !before.Noted):
		news.Reason, news.Message = "NeedRemains", "The last reboot did not end the need. "+news.Message
		e.announce(ctx, p.Step.Machine, &news)
	}
	return nil
}

// createProbe stores a refusal as the probe's result, so that it shows and is not tried again at once.
func (e *env) createProbe(ctx context.Context, cluster *clusterv1.Cluster, p probe) error {
	live, err := e.Workloads.Live(ctx, cluster)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, workloadTimeout)
	defer cancel()
	settings := p.Rules.Settings
	err = hostpod.CreateProbe(limited, live, hostpod.ProbeRequest{
		Name: detect.PodName(p.Probe.Machine), NodeName: p.Node.Name, Annotations: p.Probe.Annotations(),
		Checks: settings.Detection.Checks, Timeout: settings.Detection.Timeout, Options: e.podOptions(settings),
	})
	if err == nil {
		return nil
	}
	p.Step = detect.Refused(p.Subject, prose.Failure(err))
	return e.noteFinding(ctx, p)
}
