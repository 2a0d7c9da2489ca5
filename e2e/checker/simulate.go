package checker

import (
	"encoding/json"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// kernelBoot drops the count of simulated reboots from a boot ID.
func kernelBoot(bootID string) string {
	id, _, _ := strings.Cut(bootID, "+simulated-")
	return id
}

// endWasSimulated reports whether the boot had ended by then, though no kernel shows that. What the Machine
// says of its boot is believed only of the time before the watches began.
func (j *judge) endWasSimulated(by stamp, machine *clusterv1.Machine, bootID string) bool {
	var last struct {
		BootID string `json:"bootID"`
	}
	if first := j.machines[machine.Name][0]; first.seen.IsZero() && json.Unmarshal([]byte(first.object.Annotations[rebootv1.LastBootAnnotation]), &last) == nil &&
		kernelBoot(last.BootID) == kernelBoot(bootID) && countsHigher(last.BootID, bootID) {
		return true
	}
	return slices.ContainsFunc(j.orders, func(o order) bool {
		return o.simulated && o.node == machine.Status.NodeRef.Name && o.bootID == bootID && !o.seen.After(by.seen.Add(j.tolerance))
	})
}

// countsHigher compares two boot IDs that differ at most in the number at their end.
func countsHigher(a, b string) bool {
	return len(a) > len(b) || len(a) == len(b) && a > b
}

// unmarkedSimulations finds records whose success could be taken for a real reboot. Status follows the phase's
// label, so this is judged at the end.
func (j *judge) unmarkedSimulations(now moment) []Violation {
	var found []Violation
	for _, ended := range j.outcomes {
		record := now.records.at(now, ended.record.Name)
		if record == nil || record.UID != ended.record.UID || record.Phase() != rebootv1.PhaseSucceeded || record.Status.Simulated {
			continue
		}
		machine := now.machine(record.Spec.MachineName)
		if machine == nil {
			continue
		}
		if o, ordered := j.lastOrder(ended.stamp, machine); ordered && o.simulated {
			if issuer := j.issuer(o, machine.Name); issuer != nil && issuer.UID == record.UID {
				found = append(found, Violation{Promise: Once, Machine: machine.Name,
					Detail: "MachineReboot " + record.Name + " succeeded by a simulated reboot, and is not marked as simulated"})
			}
		}
	}
	return found
}
