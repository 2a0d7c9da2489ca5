package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters/status;machines/status;machinedeployments/status,verbs=patch
// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=machinereboots/status,verbs=patch

// report writes our conditions on Clusters, Machines and MachineDeployments, and the status of the records that
// wait. Machines under way go first, since their reboots wait for InService if takeOut could not write it.
func (e *env) report(ctx context.Context, objects admission.Objects, decision admission.Decision) (time.Time, error) {
	var b batch
	b.comeBack(e.Metrics.Observe(objects, decision))
	for _, underWay := range []bool{true, false} {
		for i := range decision.Verdicts {
			if v := &decision.Verdicts[i]; (v.Outcome == admission.Rebooting) == underWay {
				e.reportMachine(ctx, &b, v, v.Outcome == admission.Start || underWay || outOfService(v.Machine.Status.Conditions))
			}
		}
	}

	byDeployment := map[string][]*admission.Verdict{}
	for i := range decision.Verdicts {
		v := &decision.Verdicts[i]
		name := admission.DeploymentOf(v.Machine)
		byDeployment[name] = append(byDeployment[name], v)
	}
	for i := range objects.MachineDeployments {
		deployment := &objects.MachineDeployments[i]
		e.reportDeployment(ctx, &b, deployment, byDeployment[deployment.Name])
	}

	e.reportCluster(ctx, &b, objects)

	for _, request := range decision.Requests {
		if request.Record == nil || provisional(request.Obstacle, request.Record.Status.Conditions) {
			continue
		}
		if status := report.Request(request); !report.SameStatus(&status, &request.Record.Status) &&
			(request.Outcome != admission.Start || !b.held(&e.holds, request.Record)) {
			b.do(func() error { return e.writeStatus(ctx, request.Record, status) })
		}
	}
	return b.again, b.err
}

// takeOut is the part of a report that a reboot waits for: InService, on a Machine that has just started.
func (e *env) takeOut(ctx context.Context, b *batch, decision admission.Decision) {
	for i := range decision.Verdicts {
		if v := &decision.Verdicts[i]; v.Phase == rebootv1.PhasePreparing && !outOfService(v.Machine.Status.Conditions) {
			e.reportMachine(ctx, b, v, false)
		}
	}
}

func outOfService(conditions []metav1.Condition) bool {
	return meta.IsStatusConditionFalse(conditions, rebootv1.InServiceCondition)
}

// provisional keeps a restart of the manager from rewriting every reason twice while the gates are checked.
func provisional(obstacle admission.Obstacle, have []metav1.Condition) bool {
	return obstacle.Provisional && meta.IsStatusConditionFalse(have, rebootv1.RebootAllowedCondition) && !outOfService(have)
}

func (e *env) reportMachine(ctx context.Context, b *batch, v *admission.Verdict, inFlux bool) {
	old := v.Machine
	if provisional(v.Obstacle, old.Status.Conditions) {
		return
	}
	conditions, changed := report.Merge(old.Status.Conditions, report.Machine(*v), old.Generation)
	if !changed || (inFlux && b.held(&e.holds, old)) {
		return
	}
	b.do(func() error {
		err := editStatus(ctx, e, old, func(m *clusterv1.Machine) { m.Status.Conditions = conditions })
		before := meta.FindStatusCondition(old.Status.Conditions, rebootv1.RebootAllowedCondition)
		if err == nil && v.Outcome == admission.Wait && (before == nil || before.Reason != v.Reason) {
			e.emit(old, nil, rebootAction, lifecycle.Event{Reason: "RebootWaiting", Message: v.Reason + ": " + v.Explain()})
		}
		return err
	})
}

// reportDeployment holds every change back, so that one Machine's end and the next one's start make one write.
func (e *env) reportDeployment(ctx context.Context, b *batch, old *clusterv1.MachineDeployment, verdicts []*admission.Verdict) {
	conditions, changed := report.Merge(old.Status.Conditions, report.Deployment(verdicts), old.Generation)
	if changed && !b.held(&e.holds, old) {
		b.do(func() error {
			return editStatus(ctx, e, old, func(d *clusterv1.MachineDeployment) { d.Status.Conditions = conditions })
		})
	}
}

// reportCluster leaves the condition as it is while nothing is known, and while the Cluster may be moving.
func (e *env) reportCluster(ctx context.Context, b *batch, objects admission.Objects) {
	old := objects.Cluster
	conditions, changed := report.Cluster(old.Status.Conditions, objects.Kured, old.Generation)
	if !changed || objects.Unreachable || admission.Paused(old, nil) != "" {
		return
	}
	b.do(func() error {
		err := editStatus(ctx, e, old, func(c *clusterv1.Cluster) { c.Status.Conditions = conditions })
		if err == nil && objects.Kured.Runs() && !meta.IsStatusConditionFalse(old.Status.Conditions, rebootv1.KuredAbsentCondition) {
			e.emit(old, nil, rebootAction, lifecycle.Event{Warning: true, Reason: rebootv1.KuredRunningReason, Message: report.KuredRuns(objects.Kured)})
		}
		return err
	})
}
