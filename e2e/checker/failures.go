package checker

import (
	"fmt"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const defaultMaxFailures = 2

// outcome is a record that was under way becoming Failed or Succeeded.
type outcome struct {
	stamp
	record *rebootv1.MachineReboot
}

func (j *judge) afterTooManyFailures(s stamp, machine *clusterv1.Machine) string {
	return throughout(j.around(s), func(m moment) string {
		if failed, limit := j.failedInARow(m, machine), m.maxFailures(machine); len(failed) >= limit {
			return fmt.Sprintf("after %v had failed in a row in %s, whose maxFailures is %d", failed, groupName(machine), limit)
		}
		return ""
	})
}

// failedInARow names the records of the Machine's group that have failed since its last success, whether or
// not their Machines still exist.
func (j *judge) failedInARow(m moment, machine *clusterv1.Machine) []string {
	var failed []string
	for _, o := range j.outcomes {
		theirs := j.everOurs(o.record.Spec.MachineName)
		switch {
		case !m.shows(o.stamp) || theirs == nil || groupName(theirs) != groupName(machine):
		case o.record.Phase() == rebootv1.PhaseSucceeded:
			failed = nil
		case !j.isRemedy(o.record) && !slices.Contains(failed, o.record.Name) && !m.acknowledged(o, machine):
			failed = append(failed, o.record.Name)
		}
	}
	return failed
}

func (m moment) acknowledged(failure outcome, machine *clusterv1.Machine) bool {
	values := m.inherited(machine, rebootv1.FailuresAcknowledgedAtAnnotation)
	if failed := m.machine(failure.record.Spec.MachineName); failed != nil {
		values = append(values, m.inherited(failed, rebootv1.FailuresAcknowledgedAtAnnotation)...)
	}
	return slices.ContainsFunc(values, func(text string) bool {
		// A spelling that only the product reads raises no alarm.
		t, err := time.Parse(time.RFC3339, text)
		return err != nil || !t.After(m.time.Add(m.tolerance)) && failure.seen.Before(t.Add(m.tolerance))
	})
}

func (m moment) maxFailures(machine *clusterv1.Machine) int {
	var limits []int
	for _, policy := range m.policiesOf(machine) {
		if policy.Spec.MaxFailures != nil {
			limits = append(limits, int(*policy.Spec.MaxFailures))
		}
	}
	if len(limits) == 0 {
		return defaultMaxFailures
	}
	return slices.Min(limits)
}
