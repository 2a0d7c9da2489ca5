package controllers

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
)

// reportsWait is how long the admitter may overlook what we ourselves have reported. A gate may name our conditions,
// and forecasts read the records' status, so it must look in the end.
const reportsWait = 2 * time.Second

// laterForReports spares a job that never rests a pass for each of thousands of our own reports.
func laterForReports(wake handler.EventHandler) handler.EventHandler {
	return handler.Funcs{
		CreateFunc: wake.Create, DeleteFunc: wake.Delete, GenericFunc: wake.Generic,
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
			if cluster := clusterNameOf(e.ObjectNew); cluster != "" && onlyReports(e) {
				queue.AddAfter(requestFor(e.ObjectNew.GetNamespace(), cluster), reportsWait)
			} else {
				wake.Update(ctx, e, queue)
			}
		},
	}
}

// onlyReports is true of a change to a record's status, or to our conditions on a Machine that holds no slot,
// and to nothing else.
func onlyReports(e event.UpdateEvent) bool {
	if rulesChanged().Update(e) {
		return false
	}
	old, wasMachine := e.ObjectOld.(*clusterv1.Machine)
	machine, isMachine := e.ObjectNew.(*clusterv1.Machine)
	if wasMachine && isMachine {
		return !marks.Granted(machine) && equality.Semantic.DeepEqual(theirs(old.Status), theirs(machine.Status))
	}
	_, isRecord := e.ObjectNew.(*rebootv1.MachineReboot)
	return isRecord
}

func theirs(status clusterv1.MachineStatus) clusterv1.MachineStatus {
	ours := report.MachineConditions()
	status.Conditions = slices.DeleteFunc(slices.Clone(status.Conditions), func(c metav1.Condition) bool { return slices.Contains(ours, c.Type) })
	return status
}
