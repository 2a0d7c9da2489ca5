package report

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Cluster is Merge for a Cluster's conditions. The message leaves out who holds kured's lock, which changes with
// every reboot.
func Cluster(have []metav1.Condition, found kured.Found, generation int64) ([]metav1.Condition, bool) {
	var want []metav1.Condition
	switch {
	case found.Runs():
		want = append(want, condition(rebootv1.KuredAbsentCondition, metav1.ConditionFalse, rebootv1.KuredRunningReason, KuredRuns(found)))
	case found.Unseen != "" && meta.FindStatusCondition(have, rebootv1.KuredAbsentCondition) != nil:
		want = append(want, condition(rebootv1.KuredAbsentCondition, metav1.ConditionUnknown, rebootv1.KuredUnseenReason,
			"kured may still run, and its lock is not counted: "+found.Unseen))
	}
	return merge(have, want, generation, rebootv1.KuredAbsentCondition)
}

// KuredRuns words that it does.
func KuredRuns(found kured.Found) string {
	return "kured still runs, as DaemonSet " + prose.Names(found.DaemonSets) +
		"; its lock counts against the budget, but kured heeds no policy, and does not see the reboots made here"
}
