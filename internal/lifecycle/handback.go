package lifecycle

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// handBack uncordons the Node before it checks the cluster, since evicted pods with local storage cannot return
// to a cordoned one. The shield stays until those checks have passed, and the slot until the very end.
func (r reboot) handBack() Step {
	if step, found := r.clearWorkload(stored.UndoAll); found {
		return step
	}
	for _, stage := range []func() (Step, bool){r.checkCluster, r.finalCleanUp, r.release} {
		if step, busy := stage(); busy {
			return step
		}
	}
	if r.typical() {
		r.progress.TookSeconds = int32(r.Now.Sub(r.progress.Attempt.DrainFrom)/time.Second) + 1
	}
	return r.succeedAsUpdated("Node " + r.progress.Attempt.NodeName + " has rebooted and is back in service")
}

// typical reports whether the time that the reboot took says anything of the next. A boot that is seen only after its
// timeout, and has not failed, measures how long the manager was away; that time might fit no window.
func (r reboot) typical() bool {
	attempt := r.progress.Attempt
	return r.wentWell() && !attempt.DrainFrom.IsZero() && !r.progress.FellBack &&
		attempt.BootedAt.Sub(attempt.BootFrom) <= r.Clearance.Settings.BootTimeout
}

func (r reboot) checkCluster() (Step, bool) {
	verify, attempt := r.Clearance.Settings.Verify, &r.progress.Attempt
	workloads := verify.Workloads && len(attempt.Before.Workloads) > 0
	// Without its marks the Machine has been handed back, or is being remediated and cannot wait for others.
	if !r.ownsMachine() || marks.Unshielded(r.Machine) {
		return Step{}, false
	}
	missing := cmp.Or(r.bootFault(), r.gateFault())
	if missing == "" && workloads {
		if r.Recovery == nil {
			return Step{Action: InspectWorkloads, Workloads: attempt.Before.Workloads}, true
		}
		missing = r.Recovery.Problem
	}
	// Times and recovery are written down only if a wait follows.
	switch recovered := missing == "" && workloads; {
	case missing == "" && verify.Settle == 0 && (!recovered || !attempt.Hooked):
		return Step{}, false
	case recovered:
		attempt.Before.Workloads = nil
		fallthrough
	case attempt.UncordonedAt.IsZero():
		attempt.UncordonedAt = cmp.Or(attempt.UncordonedAt, r.Now.UTC())
		return r.resume(), true
	case missing != "":
		return r.awaitCluster(missing), true
	}
	settled := attempt.UncordonedAt.Add(verify.Settle)
	return r.wait("Letting the cluster settle until " + prose.Time(settled)).until(settled), r.Now.Before(settled)
}

// gateFault names another readiness gate of the Machine that has closed since the start. A health check may look at
// its condition, and would count the whole reboot against the Machine the moment that the shield is lifted.
func (r reboot) gateFault() string {
	for _, gate := range r.Machine.Spec.ReadinessGates {
		good := metav1.ConditionTrue
		if gate.Polarity == clusterv1.NegativePolarityCondition {
			good = metav1.ConditionFalse
		}
		c := meta.FindStatusCondition(r.Machine.Status.Conditions, gate.ConditionType)
		if c != nil && c.Type != rebootv1.InServiceCondition && c.Status != good && c.LastTransitionTime.After(r.progress.Attempt.StartedAt) {
			return "the Machine's condition " + c.Type + " is " + string(c.Status)
		}
	}
	return ""
}

func (r reboot) awaitCluster(missing string) Step {
	from, limit := r.progress.Attempt.UncordonedAt, r.Clearance.Settings.Verify.ClusterTimeout
	timeout := from.Add(limit)
	if r.Now.Before(timeout) {
		return r.wait("Waiting until " + prose.Time(timeout) + " for the cluster to recover: " + missing).until(r.lookAgain(from, timeout))
	}
	message := fmt.Sprintf("The cluster did not recover within %s of the uncordon: %s. The Machine keeps its slot until it does", limit, missing)
	return r.fail(stored.FailureCheck, stored.Cause{Reason: rebootv1.ClusterChecksFailedReason, Message: message})
}

func (r reboot) finalCleanUp() (Step, bool) {
	switch run := r.cleanUp(); {
	case run.failure != "":
		return r.fail(stored.FailureCheck, stored.Cause{Reason: rebootv1.HookFailedReason, Message: run.failure}), true
	case run.busy:
		return run.step, true
	case r.phase == rebootv1.PhaseFailed:
		return r.resume(), true
	}
	return r.clearJobs()
}

// release frees the slot when Cluster API has judged the Machine without our gate. Until then its Available is
// stale, and the next start would count on it.
func (r reboot) release() (Step, bool) {
	if r.ownsMachine() {
		if step, changed := r.editMachine(func(m *clusterv1.Machine) { marks.Unshield(m); marks.Keep(m); r.noteBoot(m) }); changed {
			return step, true
		}
		if !judged(r.Machine) {
			return r.wait("Waiting for Cluster API to count the Machine as available"), true
		}
		if step, changed := r.countSuccess(); changed {
			return step, true
		}
	}
	return r.editMachine(r.releaseAfterBoot)
}

func judged(machine *clusterv1.Machine) bool {
	available := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineAvailableCondition)
	return available != nil && available.ObservedGeneration >= machine.Generation &&
		available.Reason != clusterv1.MachineWaitingForMinReadySecondsReason
}
