package stored

import (
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// maxFailuresKept is the highest that maxFailures can be.
const maxFailuresKept = 50

// Failures are each group's failures in a row. They are kept on the Cluster, which outlives Machines and records.
type Failures map[string][]Failure

// Failure is one attempt that failed.
type Failure struct {
	Machine string `json:"machine"`
	// StartedAt tells attempts apart, so that none is counted twice.
	StartedAt time.Time `json:"startedAt"`
	At        time.Time `json:"at"`
}

// FailuresOf reads a Cluster's failures.
func FailuresOf(cluster *clusterv1.Cluster) (Failures, error) {
	return read[Failures](cluster.Annotations, rebootv1.FailuresAnnotation)
}

// AddFailure counts a failure against a group, once. A damaged value is replaced.
func AddFailure(cluster *clusterv1.Cluster, group string, failure Failure) {
	failures, _ := FailuresOf(cluster)
	if failures == nil {
		failures = Failures{}
	}
	row := failures[group]
	if slices.ContainsFunc(row, func(f Failure) bool { return f.Machine == failure.Machine && f.StartedAt.Equal(failure.StartedAt) }) {
		return
	}
	row = append(row, failure)
	failures[group] = row[max(0, len(row)-maxFailuresKept):]
	write(&cluster.ObjectMeta, rebootv1.FailuresAnnotation, failures)
}

// ClearFailures ends a group's row of failures.
func ClearFailures(cluster *clusterv1.Cluster, group string) {
	failures, _ := FailuresOf(cluster)
	if _, found := failures[group]; !found {
		return
	}
	delete(failures, group)
	writeUnless(len(failures) == 0, &cluster.ObjectMeta, rebootv1.FailuresAnnotation, failures)
}
