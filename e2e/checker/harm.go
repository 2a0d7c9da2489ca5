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
	for _, o := range slices.Backward(j.orders) {
		if o.node == machine.Status.NodeRef.Name && o.seen.Before(s.seen) {
			if j.stillOurs(o, s, machine.Name) {
				f.add(NoHarm, "during its planned reboot")
			}
			break
		}
	}
	return f.list
}

// stillOurs reports whether an order still accounts for the Machine's state. It no longer does once a person has
// deleted the record, the attempt has been undone, or the node has been back.
func (j *judge) stillOurs(o order, s stamp, machine string) bool {
	issuer := j.issuer(o, machine)
	if issuer == nil {
		return false
	}
	record := j.records.at(j.justBefore(s), issuer.Name)
	if record == nil || record.DeletionTimestamp != nil {
		return false
	}
	return record.Phase().Issued() || record.Phase() == rebootv1.PhaseSucceeded && !j.cameBack(o, s)
}

func (j *judge) cameBack(o order, by stamp) bool {
	for _, v := range j.nodes[o.node] {
		if v.seen.After(o.seen) && v.seen.Before(by.seen) && v.object.Status.NodeInfo.BootID != o.bootID && ready(v.object) {
			return true
		}
	}
	return false
}
