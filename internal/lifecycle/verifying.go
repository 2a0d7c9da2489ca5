package lifecycle

import (
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// verifying covers the time from a new boot, whoever caused it, until the Machine is handed back. No window,
// hold or budget has a say here.
func (r reboot) verifying() Step {
	missing := r.unverified()
	switch {
	case missing != "" && r.abandoned():
		return r.abandon()
	case missing != "" && r.phase == rebootv1.PhaseFailed:
		return r.fail(missing)
	case r.phase != rebootv1.PhaseVerifying:
		return r.startVerifying()
	case missing == "":
		return r.handBack()
	case !r.Now.Before(r.bootTimeout()):
		return r.fail(missing)
	}
	return r.wait("Waiting until " + prose.Time(r.bootTimeout()) + " for the new boot to be healthy: " + missing).until(r.bootTimeout())
}

func (r reboot) startVerifying() Step {
	if r.progress.Attempt.BootFrom.IsZero() {
		r.progress.Attempt.BootFrom = r.Now.UTC()
	}
	r.progress.Cause, r.progress.NewBootID = stored.Cause{}, r.bootID()
	return r.save(rebootv1.PhaseVerifying).tell(string(rebootv1.PhaseVerifying), "Node "+r.Node.Name+" is on the new boot "+prose.Text(r.bootID()))
}

// unverified says what the new boot has yet to show. The Machine must show it too, because a health check
// goes by Cluster API's view of the Node, which may lag ours.
func (r reboot) unverified() string {
	if !r.ownsCordon() && (!r.ownsMachine() || marks.Unshielded(r.Machine)) {
		// It was verified, and the hand-back is nearly done.
		return ""
	}
	before, info := r.progress.Attempt.Heartbeat, r.Machine.Status.NodeInfo
	switch {
	case !health.NodeReady(r.Node) || (!before.IsZero() && before.Equal(health.Heartbeat(r.Node))):
		return "the new boot has not reported Ready"
	case info == nil || info.BootID != r.bootID():
		return "the Machine does not show the new boot ID"
	case !meta.IsStatusConditionTrue(r.Machine.Status.Conditions, clusterv1.MachineNodeHealthyCondition):
		return "the Machine's condition NodeHealthy is not True"
	}
	return ""
}

// handBack frees the slot last, when Cluster API has judged the Machine without our gate. Until then its
// Available is stale, and the next start would count on it.
func (r reboot) handBack() Step {
	if step, found := r.clearWorkload(stored.UndoAll); found {
		return step
	}
	if r.ownsMachine() {
		if step, changed := r.editMachine(func(m *clusterv1.Machine) { marks.Unshield(m); r.noteBoot(m) }); changed {
			return step
		}
		if !judged(r.Machine) {
			return r.wait("Waiting for Cluster API to count the Machine as available")
		}
	}
	if step, changed := r.editMachine(r.releaseAfterBoot); changed {
		return step
	}
	return r.succeed("Node " + r.Node.Name + " has rebooted and is back in service")
}

func judged(machine *clusterv1.Machine) bool {
	available := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineAvailableCondition)
	return available != nil && available.ObservedGeneration >= machine.Generation &&
		available.Reason != clusterv1.MachineWaitingForMinReadySecondsReason
}
