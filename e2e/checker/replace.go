package checker

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// replacer returns the record, if any, that holds the Machine's slot for a pass with the action Replace.
func (j *judge) replacer(s stamp, machine string) *rebootv1.MachineReboot {
	for _, record := range j.justBefore(s).working(machine) {
		if pass := j.passes.last(passName(record)); pass != nil && pass.Spec.Action == rebootv1.ActionReplace {
			return record
		}
	}
	return nil
}

// machineDeletion judges a pass's deletion of a Machine as an order. People, health checks and rollouts delete
// Machines too, so one before the point of no return is blamed on the pass only if none of them had cause.
func (j *judge) machineDeletion(s stamp, machine *clusterv1.Machine) []Violation {
	record := j.replacer(s, machine.Name)
	if record == nil || j.removedByHand(machine) ||
		record.Phase() != rebootv1.PhaseRebooting && (failsHealthCheck(machine) || j.deploymentChanged(s, machine)) {
		return nil
	}
	o := order{stamp: s, carrier: byDeletion, node: machine.Status.NodeRef.Name, bootID: record.Spec.BootID}
	j.add(o)
	f := findings{machine: machine.Name, act: "was deleted", list: j.ordered(o)}
	if !has(machine.Labels, clusterv1.MachineDeploymentNameLabel) {
		f.add(NoHarm, "with no MachineDeployment to replace it")
	}
	return f.list
}

// deploymentChanged reports whether the Machine's MachineDeployment has been edited or deleted since about the start.
func (j *judge) deploymentChanged(s stamp, machine *clusterv1.Machine) bool {
	name, deployed := machine.Labels[clusterv1.MachineDeploymentNameLabel]
	begun, _ := j.lastStart(s, machine.Name)
	then, now := j.deployments.at(j.at(begun.seen.Add(-j.tolerance)), name), j.deployments.at(j.justBefore(s), name)
	return deployed && (then == nil || now == nil || then.Generation != now.Generation)
}
