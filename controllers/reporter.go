package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters/status;machines/status;machinedeployments/status,verbs=patch
// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=machinereboots/status,verbs=patch

// report is the only writer of our conditions on Clusters, Machines and MachineDeployments. Machines under way go
// first, since their reboots wait for InService.
func (e *env) report(ctx context.Context, objects admission.Objects, decision admission.Decision) (time.Time, error) {
	var b batch
	b.comeBack(e.Metrics.Observe(objects, decision))
	for _, underWay := range []bool{true, false} {
		for _, v := range decision.Verdicts {
			if (v.Outcome == admission.Rebooting) == underWay {
				e.reportMachine(ctx, &b, v)
			}
		}
	}

	byDeployment := map[string][]admission.Verdict{}
	for _, v := range decision.Verdicts {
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
		if status := report.Request(request); !equality.Semantic.DeepEqual(status, request.Record.Status) {
			b.do(func() error { return e.writeStatus(ctx, request.Record, status) })
		}
	}
	return b.again, b.err
}

// provisional keeps a restart of the manager from rewriting every reason twice while the gates are checked.
func provisional(obstacle admission.Obstacle, have []metav1.Condition) bool {
	return obstacle.Provisional && meta.IsStatusConditionFalse(have, rebootv1.RebootAllowedCondition) &&
		!meta.IsStatusConditionFalse(have, rebootv1.InServiceCondition)
}

func (e *env) reportMachine(ctx context.Context, b *batch, v admission.Verdict) {
	if provisional(v.Obstacle, v.Machine.Status.Conditions) {
		return
	}
	conditions, changed := report.Merge(v.Machine.Status.Conditions, report.Machine(v), v.Machine.Generation)
	if !changed {
		return
	}
	b.do(func() error {
		machine := v.Machine.DeepCopy()
		machine.Status.Conditions = conditions
		if err := e.client.Status().Patch(ctx, machine, locked.On(v.Machine)); err != nil {
			return err
		}
		before := meta.FindStatusCondition(v.Machine.Status.Conditions, rebootv1.RebootAllowedCondition)
		if v.Outcome == admission.Wait && (before == nil || before.Reason != v.Reason) {
			e.events.Eventf(machine, nil, corev1.EventTypeNormal, "RebootWaiting", "Reboot", "%s", prose.Note(v.Reason+": "+v.Explain()))
		}
		return nil
	})
}

func (e *env) reportDeployment(ctx context.Context, b *batch, old *clusterv1.MachineDeployment, verdicts []admission.Verdict) {
	conditions, changed := report.Merge(old.Status.Conditions, report.Deployment(verdicts), old.Generation)
	if !changed {
		return
	}
	b.do(func() error {
		deployment := old.DeepCopy()
		deployment.Status.Conditions = conditions
		return e.client.Status().Patch(ctx, deployment, locked.On(old))
	})
}

// reportCluster leaves the condition as it is while nothing is known, and while the Cluster may be moving.
func (e *env) reportCluster(ctx context.Context, b *batch, objects admission.Objects) {
	old := objects.Cluster
	conditions, changed := report.Cluster(old.Status.Conditions, objects.Kured, old.Generation)
	if !changed || objects.Unreachable || admission.Paused(old, nil) != "" {
		return
	}
	b.do(func() error {
		cluster := old.DeepCopy()
		cluster.Status.Conditions = conditions
		if err := e.client.Status().Patch(ctx, cluster, locked.On(old)); err != nil {
			return err
		}
		if objects.Kured.Runs() && !meta.IsStatusConditionFalse(old.Status.Conditions, rebootv1.KuredAbsentCondition) {
			e.events.Eventf(cluster, nil, corev1.EventTypeWarning, rebootv1.KuredRunningReason, "Reboot", "%s", prose.Note(report.KuredRuns(objects.Kured)))
		}
		return nil
	})
}

func (e *env) writeStatus(ctx context.Context, old *rebootv1.MachineReboot, status rebootv1.MachineRebootStatus) error {
	record := old.DeepCopy()
	record.Status = status
	return e.client.Status().Patch(ctx, record, locked.On(old))
}
