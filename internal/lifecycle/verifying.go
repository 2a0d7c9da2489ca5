package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// verifying covers the time from a new boot, whoever caused it, or from an update in place, until the Machine is
// handed back. No window, hold, gate or budget has a say here. A Failed record makes the same checks, and goes on
// once they pass.
func (r reboot) verifying() Step {
	switch {
	case r.Delivery != nil && !rules.RunsInPod(r.Delivery.Order.Method):
		// Only a pod knows for itself that its boot is over.
		return r.retract()
	case r.Unreachable != "" && r.abandoned():
		return r.abandon()
	case r.Unreachable != "":
		return r.waitForCluster()
	case r.progress.NewBootID == "" && !r.updatedInPlace():
		return r.noteNewBoot()
	}
	if step, needed := r.tend(); needed {
		return step
	}
	if !r.progress.Attempt.VerifiedAt.IsZero() {
		return r.handBack()
	}
	// Remediation gives up a boot that did not cure the Machine, in order to ask for the next.
	if stored.ForRemediation(r.Record) && r.Record.CancelRequested() {
		return r.undo(r.whyGivenUp(), noFault)
	}
	for _, stage := range []func() (Step, bool){r.awaitBoot, r.confirmUpdate, r.checkNode, r.postBootHooks} {
		if step, busy := stage(); busy {
			return step
		}
	}
	r.progress.Attempt.VerifiedAt = r.Now.UTC()
	return r.resume()
}

func (r reboot) noteNewBoot() Step {
	if r.progress.Attempt.BootFrom.IsZero() {
		r.progress.Attempt.BootFrom = r.Now.UTC()
	}
	if r.phase != rebootv1.PhaseFailed && !r.Now.Before(r.bootTimeout()) {
		r.progress.Attempt.GraceUntil = r.Now.Add(catchUp).UTC()
	}
	r.progress.NewBootID, r.progress.Attempt.BootedAt = r.bootID(), r.Now.UTC()
	step := r.resume()
	if r.phase == rebootv1.PhaseFailed && r.bootFault() != "" {
		step = r.save(r.phase)
	}
	return step.tell(string(rebootv1.PhaseVerifying), "Node "+r.Node.Name+" is on the new boot "+prose.Text(r.bootID()))
}

// resume saves the progress as Verifying, which ends a failure.
func (r reboot) resume() Step {
	r.progress.Cause = stored.Cause{}
	return r.save(rebootv1.PhaseVerifying)
}

func (r reboot) awaitBoot() (Step, bool) {
	switch missing := r.bootFault(); {
	case missing == "":
		return Step{}, false
	case r.unlinked():
		return r.waitForLink(), true
	case !r.Now.Before(r.bootTimeout()):
		return r.notBack(missing), true
	case r.phase == rebootv1.PhaseFailed:
		return r.resume(), true
	default:
		return r.wait("Waiting until " + prose.Time(r.bootTimeout()) + " for the new boot to be healthy: " + missing).until(r.bootTimeout()), true
	}
}

// bootFault says what the new boot has yet to show. The Machine must show it too, because a health check
// goes by Cluster API's view of the Node, which may lag ours.
func (r reboot) bootFault() string {
	before, info := r.progress.Attempt.Heartbeat, r.Machine.Status.NodeInfo
	switch {
	case r.updatedInPlace() && !health.NodeReady(r.Node):
		return "the Node is not Ready"
	case !r.rebooted() && !r.updatedInPlace():
		return "the Node is missing, or does not show the new boot"
	case !health.NodeReady(r.Node) || (!r.simulated() && !before.IsZero() && before.Equal(health.Heartbeat(r.Node))):
		return "the new boot has not reported Ready"
	case info == nil || info.BootID != r.Node.Status.NodeInfo.BootID:
		return "the Machine does not show the new boot ID"
	case !r.nodeHealthy():
		return "the Machine's condition NodeHealthy is not True"
	}
	return ""
}

func (r reboot) nodeHealthy() bool {
	return meta.IsStatusConditionTrue(r.Machine.Status.Conditions, clusterv1.MachineNodeHealthyCondition)
}

// simulated reports whether the boot that has ended still runs, for all that the kernel knows.
func (r reboot) simulated() bool {
	return r.rebooted() && stored.KernelBootID(r.bootID()) == stored.KernelBootID(r.Record.Spec.BootID)
}

func (r reboot) checkNode() (Step, bool) {
	faults, attempt, limit := r.nodeFaults(), &r.progress.Attempt, r.Clearance.Settings.Verify.NodeTimeout
	timeout := attempt.HealthyAt.Add(limit)
	switch {
	case len(faults) == 0:
		return Step{}, false
	case attempt.HealthyAt.IsZero():
		attempt.HealthyAt = r.Now.UTC()
		return r.resume(), true
	case !r.Now.Before(timeout):
		message := fmt.Sprintf("The new boot did not pass its checks within %s: %s. It stays cordoned and keeps its slot until it does", limit, prose.Names(faults))
		return r.fail(stored.FailureCheck, stored.Cause{Reason: rebootv1.NodeChecksFailedReason, Message: message}), true
	case r.phase == rebootv1.PhaseFailed:
		return r.resume(), true
	}
	return r.wait("Waiting until " + prose.Time(timeout) + " for the Node's checks: " + prose.Names(faults)).until(timeout), true
}

func (r reboot) nodeFaults() []string {
	verify, before := r.Clearance.Settings.Verify, r.progress.Attempt.Before.Allocatable
	var faults []string
	if sick := health.SickComponent(r.Machine); sick != "" {
		faults = append(faults, sick)
	}
	for _, want := range verify.NodeConditions {
		if !slices.ContainsFunc(r.Node.Status.Conditions, func(have corev1.NodeCondition) bool {
			return health.SameName(string(have.Type), want.Type) && have.Status == want.Status
		}) {
			faults = append(faults, prose.Text(want.Type)+" is not "+string(want.Status))
		}
	}
	_, updated := r.updateResult()
	for name, had := range before {
		// To have fewer of these may be just what a profile is for.
		if updated && strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			continue
		}
		if has := r.Node.Status.Allocatable[name]; verify.Allocatable && has.Cmp(had) < 0 {
			faults = append(faults, fmt.Sprintf("%s is %s and was %s", prose.Text(string(name)), has.String(), had.String()))
		}
	}
	return faults
}

// devices are the allocatable resources that come late, or not at all, after a boot. Memory and the like are left
// out, since another kernel leaves a little more or less of them.
func devices(node *corev1.Node) corev1.ResourceList {
	found := maps.Clone(node.Status.Allocatable)
	for name, amount := range found {
		if amount.IsZero() || (!strings.Contains(string(name), "/") && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)) {
			delete(found, name)
		}
	}
	if len(found) == 0 {
		return nil
	}
	return found
}

func (r reboot) postBootHooks() (Step, bool) {
	if r.updatedInPlace() && r.progress.Attempt.DrainFrom.IsZero() {
		return Step{}, false
	}
	run := r.runHooks(rules.PostBoot)
	switch {
	case run.busy && r.progress.Attempt.HealthyAt.IsZero():
		r.progress.Attempt.HealthyAt = r.Now.UTC()
		return r.resume(), true
	case run.failure != "":
		return r.fail(stored.FailureCheck, stored.Cause{Reason: rebootv1.HookFailedReason, Message: run.failure + ". Delete a failed Job to run it again"}), true
	case run.busy && run.step.Action == Wait && r.phase == rebootv1.PhaseFailed:
		return r.resume(), true
	}
	return run.step, run.busy
}
