package checker

import (
	"fmt"
	"maps"
	"slices"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// turn is how far one record of a pass has come, and since when.
type turn struct {
	stamp
	phase rebootv1.Phase
}

// otherTurns returns, by Machine, the latest turns of the others in the record's pass, pruned or not.
func (m moment) otherTurns(record *rebootv1.MachineReboot) map[string]turn {
	turns := map[string]turn{}
	for _, versions := range m.records {
		var latest turn
		var machine string
		for _, v := range versions {
			phase := v.object.Phase()
			if v.gone && !phase.Finished() {
				phase = rebootv1.PhaseCancelled
			}
			if m.shows(v.stamp) && samePass(record, v.object) && phase != latest.phase {
				latest, machine = turn{stamp: v.stamp, phase: phase}, v.object.Spec.MachineName
			}
		}
		if machine != "" && machine != record.Spec.MachineName && latest.revision >= turns[machine].revision {
			turns[machine] = latest
		}
	}
	return turns
}

// beforeSoak objects to a start beyond the canaries until they have been done for the soak time. A Machine that
// failed, was skipped or was undone leaves its place to another.
func (j *judge) beforeSoak(s start) string {
	if passName(s.record) == "" {
		return ""
	}
	var gone []string
	turns := j.justBefore(s.stamp).otherTurns(s.record)
	for _, name := range slices.Sorted(maps.Keys(turns)) {
		if phase := turns[name].phase; phase == rebootv1.PhaseSucceeded || phase.UnderWay() && phase != rebootv1.PhaseFailed {
			gone = append(gone, name)
		}
	}
	existing := slices.DeleteFunc(j.around(s.stamp), func(m moment) bool { return m.passOf(s.record) == nil })
	return throughout(existing, func(m moment) string {
		canary := m.passOf(s.record).Spec.Canary
		if canary == nil || len(gone) < int(canary.Count) || j.soaked(s, *canary) {
			return ""
		}
		return fmt.Sprintf("after %v, before the %d canaries of RollingReboot %s had soaked for %d seconds",
			gone, canary.Count, passName(s.record), canary.SoakSeconds)
	})
}

// soaked looks ahead, since a canary gives up its slot just before it records its success.
func (j *judge) soaked(s start, canary rebootv1.Canary) bool {
	var done, workers int
	for name, t := range j.at(s.seen.Add(j.tolerance)).otherTurns(s.record) {
		if t.phase == rebootv1.PhaseSucceeded && j.passed(t.stamp, s.stamp, int(canary.SoakSeconds)) {
			done++
		}
		if machine := j.everOurs(name); machine != nil && !isControlPlane(machine) && t.phase != rebootv1.PhaseCancelled {
			workers++
		}
	}
	// Canaries are workers, so a pass with few of them has fewer canaries.
	return done >= int(canary.Count) || workers > 0 && done >= workers
}
