package checker

import (
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// unshielded objects even if no health check then strikes: that would be luck.
func (j *judge) unshielded(o order, name string) string {
	return throughout(j.around(o.stamp), func(m moment) string {
		if machine := m.machine(name); machine == nil || has(machine.Annotations, clusterv1.MachineSkipRemediationAnnotation) {
			return ""
		}
		return "with no shield from health checks"
	})
}

// remediation objects to a health check marking a Machine that is down because we rebooted it.
func (j *judge) remediation(s stamp, machine *clusterv1.Machine) []Violation {
	if j.wroteByHand(machine) || has(machine.Annotations, clusterv1.RemediateMachineAnnotation) {
		return nil
	}
	f := findings{machine: machine.Name, act: "was marked for replacement by a health check"}
	if o, found := j.lastOrder(s, machine); found && j.stillOurs(o, s, machine.Name) &&
		!j.givenUp(s, machine, rebootv1.FailureHandBack, rebootv1.FailureReplace) {
		f.add(NoHarm, "during its planned reboot")
	}
	return f.list
}

// replacement objects to our having a Machine replaced, unless a policy, a pass or a health check asks for that.
func (j *judge) replacement(s stamp, machine *clusterv1.Machine) []Violation {
	if j.foundUnhealthy(s, machine.Name) || j.givenUp(s, machine, rebootv1.FailureReplace) || j.replacer(s, machine.Name) != nil {
		return nil
	}
	return []Violation{{Promise: NoHarm, Machine: machine.Name, Detail: "was to be replaced, with no failed boot under onFailure Replace and no failed health check"}}
}

func (j *judge) lastOrder(s stamp, machine *clusterv1.Machine) (order, bool) {
	for _, o := range slices.Backward(j.orders) {
		if o.node == machine.Status.NodeRef.Name && o.carrier != byDeletion && o.seen.Before(s.seen) {
			return o, true
		}
	}
	return order{}, false
}

// stillOurs reports whether an order still accounts for the Machine's state. It no longer does once a person has
// deleted the record, the attempt has been undone, or the node has been back.
func (j *judge) stillOurs(o order, s stamp, machine string) bool {
	issuer := j.issuer(o, machine)
	if issuer == nil || j.isRemedy(issuer) {
		return false
	}
	record := j.records.at(j.justBefore(s), issuer.Name)
	if record == nil || record.DeletionTimestamp != nil {
		return false
	}
	if now := j.at(s.seen); record.Phase() == rebootv1.PhaseFailed && j.cameBack(o, s) && !cordonedByUs(j.nodes.at(now, o.node)) {
		return false // a check of the cluster failed, with the node back in service
	}
	return record.Phase().Issued() || record.Phase() == rebootv1.PhaseSucceeded && !j.cameBack(o, s)
}

func (j *judge) cameBack(o order, by stamp) bool {
	if o.simulated {
		return true // it never left
	}
	for _, v := range j.nodes[o.node] {
		if v.seen.After(o.seen) && v.seen.Before(by.seen) && v.object.Status.NodeInfo.BootID != kernelBoot(o.bootID) && ready(v.object) {
			return true
		}
	}
	return false
}
