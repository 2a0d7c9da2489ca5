package checker

import (
	"fmt"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// recordStep judges a change of a record's phase or boot ID.
func (j *judge) recordStep(s stamp, before, after *rebootv1.MachineReboot) []Violation {
	machine := j.justBefore(s).machine(after.Spec.MachineName)
	if machine == nil {
		return nil
	}
	f := findings{machine: machine.Name, act: "MachineReboot " + after.Name}
	if before.Spec.BootID != "" && before.Spec.BootID != after.Spec.BootID {
		f.add(Once, fmt.Sprintf("moved from boot %q to %q", before.Spec.BootID, after.Spec.BootID))
	}
	if before.Phase().Finished() && after.Phase().UnderWay() {
		f.add(Once, "ran again after it was "+string(before.Phase()))
	}
	if before.Phase() != rebootv1.PhaseSucceeded && after.Phase() == rebootv1.PhaseSucceeded && !j.updatedWithNoBoot(after) {
		f.add(Once, j.stillInBoot(s, machine, after.Spec.BootID))
	}
	return f.list
}

func (j *judge) stillInBoot(s stamp, machine *clusterv1.Machine, bootID string) string {
	if j.endWasSimulated(s, machine, bootID) {
		return ""
	}
	return throughout(j.around(s), func(m moment) string {
		if node := m.nodeOf(machine); node != nil && node.Status.NodeInfo.BootID == kernelBoot(bootID) {
			return "succeeded while the Node still showed the boot that it was to end"
		}
		return ""
	})
}

// issuer returns the record that is past the point of no return for the boot, or nil.
func (j *judge) issuer(o order, machine string) *rebootv1.MachineReboot {
	for _, m := range j.around(o.stamp) {
		for _, record := range m.working(machine) {
			if record.Phase().Issued() && !j.failedUnordered(record) && record.Spec.BootID == o.bootID && o.bootID != "" {
				return record
			}
		}
	}
	return nil
}

// failedUnordered reports whether a record went to Failed from before the point of no return, as after a drain's timeout.
func (j *judge) failedUnordered(record *rebootv1.MachineReboot) bool {
	if record.Phase() != rebootv1.PhaseFailed {
		return false
	}
	for _, v := range slices.Backward(j.versionsOf(record)) {
		if revisionOf(v.object) < revisionOf(record) && v.object.Phase() != rebootv1.PhaseFailed {
			return !v.object.Phase().Issued()
		}
	}
	return false
}

// unasked objects to ending a boot that no record names, which is what a replayed request would do.
func (j *judge) unasked(o order, machine string) string {
	if j.issuer(o, machine) != nil {
		return ""
	}
	return fmt.Sprintf("in boot %q, for which no MachineReboot had passed the point of no return", o.bootID)
}

// askedOnlyOnce objects if every requested-at that is due has been answered by the end of an earlier boot.
func (j *judge) askedOnlyOnce(o order, machine string) string {
	if record := j.issuer(o, machine); record == nil || record.Labels[rebootv1.TriggerLabel] != rebootv1.TriggerRequestedAt {
		return ""
	}
	var due []time.Time
	for _, m := range j.around(o.stamp) {
		due = append(due, m.requests(machine, o.seen)...)
	}
	if len(due) == 0 {
		return ""
	}
	latest := slices.MaxFunc(due, time.Time.Compare)
	for _, earlier := range j.orders {
		if earlier.node == o.node && earlier.bootID != o.bootID && earlier.seen.Before(o.seen) && j.answers(earlier, machine, latest) {
			return fmt.Sprintf("in boot %q for the request of %s, which had already ended boot %q",
				o.bootID, latest.UTC().Format(time.RFC3339), earlier.bootID)
		}
	}
	return ""
}

// answers reports whether an order was plainly later than a request, or was given because of it.
func (j *judge) answers(o order, machine string, request time.Time) bool {
	if request.Before(o.seen.Add(-j.tolerance)) {
		return true
	}
	record := j.issuer(o, machine)
	if record == nil || record.Labels[rebootv1.TriggerLabel] != rebootv1.TriggerRequestedAt {
		return false
	}
	i := slices.IndexFunc(j.records[record.Name], func(v version[*rebootv1.MachineReboot]) bool { return v.object.UID == record.UID })
	created := j.records[record.Name][i].stamp
	return slices.ContainsFunc(j.justBefore(created).requests(machine, created.seen), request.Equal)
}

// requests returns the values of requested-at that apply to the Machine and have passed.
func (m moment) requests(name string, now time.Time) []time.Time {
	machine := m.machine(name)
	if machine == nil {
		return nil
	}
	var due []time.Time
	for _, text := range m.inherited(machine, rebootv1.RequestedAtAnnotation) {
		// A spelling that only the product reads counts as the newest request, so that it raises no alarm.
		if t, err := time.Parse(time.RFC3339, text); err != nil {
			due = append(due, now)
		} else if !t.After(now) {
			due = append(due, t)
		}
	}
	return due
}
