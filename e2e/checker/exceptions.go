package checker

import (
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const defaultDrainSeconds = 1800

// merged is the value that the policies of the highest priority give a setting, and of several the first in order.
func merged[T comparable](policies []*rebootv1.RebootPolicy, read func(rebootv1.RebootPolicySpec) (T, bool), order func(a, b T) int) (value T) {
	priority := int64(math.MinInt64)
	for _, policy := range policies {
		offered, set := read(policy.Spec)
		if p := int64(policy.Spec.Priority); set && (p > priority || p == priority && order(offered, value) < 0) {
			value, priority = offered, p
		}
	}
	return value
}

func inOrder[T comparable](values ...T) func(a, b T) int {
	return func(a, b T) int { return slices.Index(values, a) - slices.Index(values, b) }
}

func (m moment) allowsOutage(machine *clusterv1.Machine) bool {
	return merged(m.policiesOf(machine), func(s rebootv1.RebootPolicySpec) (bool, bool) {
		return ptr.Deref(s.AllowControlPlaneOutage, false), s.AllowControlPlaneOutage != nil
	}, inOrder(false, true))
}

func (m moment) onFailure(machine *clusterv1.Machine) rebootv1.FailureAction {
	return merged(m.policiesOf(machine), func(s rebootv1.RebootPolicySpec) (rebootv1.FailureAction, bool) {
		return s.OnFailure, s.OnFailure != ""
	}, inOrder(rebootv1.FailureHold, rebootv1.FailureHandBack, rebootv1.FailureReplace))
}

// forced reports whether the drain is set to Force, and has by the act run through its timeout so many times.
func (j *judge) forced(s stamp, name string, timeouts int) bool {
	begun, found := j.lastStart(s, name)
	return found && sometime(j.around(s), func(m moment) bool {
		machine := m.machine(name)
		if machine == nil {
			return false
		}
		action := merged(m.policiesOf(machine), func(s rebootv1.RebootPolicySpec) (rebootv1.DrainTimeoutAction, bool) {
			action := ptr.Deref(s.Drain, rebootv1.Drain{}).OnTimeout
			return action, action != ""
		}, inOrder(rebootv1.DrainRetry, rebootv1.DrainFail, rebootv1.DrainForce))
		return action == rebootv1.DrainForce && j.passed(begun.stamp, s, timeouts*m.drainSeconds(machine))
	})
}

func (m moment) drainSeconds(machine *clusterv1.Machine) int {
	seconds := merged(m.policiesOf(machine), func(s rebootv1.RebootPolicySpec) (int, bool) {
		seconds := ptr.Deref(s.Timeouts, rebootv1.Timeouts{}).DrainSeconds
		return int(ptr.Deref(seconds, 0)), seconds != nil
	}, func(a, b int) int { return a - b })
	if seconds == 0 {
		return defaultDrainSeconds
	}
	return seconds
}

// passed reports whether so many seconds may lie between two changes.
func (j *judge) passed(from, to stamp, seconds int) bool {
	return to.seen.Sub(from.seen)+j.tolerance >= time.Duration(seconds)*time.Second
}

// lastStart finds the start of the attempt that an act belongs to. The watch of records may be the slower one.
func (j *judge) lastStart(s stamp, machine string) (start, bool) {
	for _, by := range []time.Time{s.seen, s.seen.Add(j.tolerance)} {
		for _, begun := range slices.Backward(j.starts) {
			if begun.record.Spec.MachineName == machine && !begun.seen.After(by) {
				return begun, true
			}
		}
	}
	return start{}, false
}

// isRemedy believes a record's label only if a health check had marked the Machine when the record began.
func (j *judge) isRemedy(record *rebootv1.MachineReboot) bool {
	if record.Labels[rebootv1.TriggerLabel] != rebootv1.TriggerRemediation {
		return false
	}
	versions := j.versionsOf(record)
	began := versions[max(0, slices.IndexFunc(versions, func(v version[*rebootv1.MachineReboot]) bool { return v.object.Phase().UnderWay() }))]
	return j.foundUnhealthy(began.stamp, record.Spec.MachineName)
}

func (j *judge) foundUnhealthy(s stamp, name string) bool {
	return sometime(append(j.around(s), j.justBefore(s)), func(m moment) bool {
		machine := m.machine(name)
		return machine != nil && failsHealthCheck(machine)
	})
}

func failsHealthCheck(machine *clusterv1.Machine) bool {
	return meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
}

func (j *judge) versionsOf(record *rebootv1.MachineReboot) []version[*rebootv1.MachineReboot] {
	return slices.DeleteFunc(slices.Clone(j.records[record.Name]), func(v version[*rebootv1.MachineReboot]) bool { return v.object.UID != record.UID })
}

// remedying reports whether an act on the Machine may be remediation's.
func (j *judge) remedying(s stamp, machine string) bool {
	return sometime(j.around(s), func(m moment) bool { return slices.ContainsFunc(m.working(machine), j.isRemedy) })
}

// givenUp reports whether the Machine's node did not come back, and its policy then asks for one of the actions.
func (j *judge) givenUp(s stamp, machine *clusterv1.Machine, actions ...rebootv1.FailureAction) bool {
	o, ordered := j.lastOrder(s, machine)
	if !ordered || !sometime(j.around(s), func(m moment) bool { return slices.Contains(actions, m.onFailure(machine)) }) {
		return false
	}
	// What follows a failure may be written just before the phase is.
	return sometime(append(j.around(s), j.at(s.seen.Add(j.tolerance))), func(m moment) bool {
		return slices.ContainsFunc(m.working(machine.Name), func(r *rebootv1.MachineReboot) bool {
			why := meta.FindStatusCondition(r.Status.Conditions, rebootv1.ReadyCondition)
			return r.Phase() == rebootv1.PhaseFailed && r.Spec.BootID == o.bootID &&
				(!j.cameBack(o, s) || why != nil && why.Reason == rebootv1.BootTimeoutReason)
		})
	})
}
