package checker

import (
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// lookAhead bounds the search for the end of a wait. One that ends later need not be named.
const lookAhead = 8 * 24 * time.Hour

var dateAndTime = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d`)

// missingReasons finds unfinished requests that do not say what they wait on.
func missingReasons(now moment) []Violation {
	var found []Violation
	for _, machine := range now.clusterMachines() {
		f := findings{machine: machine.Name}
		waits := false
		for _, record := range now.recordsOf(machine.Name) {
			f.act = "MachineReboot " + record.Name
			if record.Phase().UnderWay() {
				f.add(AReason, unexplainedWork(record))
			} else if record.Phase() == rebootv1.PhasePending && len(now.working(machine.Name)) == 0 {
				waits = true
				f.add(AReason, now.unexplainedWait(machine, record.Status.Conditions))
			}
		}
		if waits {
			f.act = "the Machine"
			f.add(AReason, now.unexplainedWait(machine, machine.Status.Conditions))
		}
		found = append(found, f.list...)
	}
	return found
}

func unexplainedWork(record *rebootv1.MachineReboot) string {
	if c := meta.FindStatusCondition(record.Status.Conditions, rebootv1.ReadyCondition); c == nil || c.Message == "" {
		return "is " + string(record.Phase()) + " and does not say on what it waits"
	}
	return ""
}

func (m moment) unexplainedWait(machine *clusterv1.Machine, conditions []metav1.Condition) string {
	c := meta.FindStatusCondition(conditions, rebootv1.RebootAllowedCondition)
	switch {
	case c == nil || c.Status != metav1.ConditionFalse || c.Message == "" || !slices.Contains(rebootv1.WaitReasons(), c.Reason):
		return "waits and does not say on what"
	case c.Reason == rebootv1.OutsideWindowReason && m.closed(machine, m.time) == "":
		return "waits for a window that is open"
	case c.Reason == rebootv1.FrozenReason && m.frozen(machine, m.time) == "":
		return "waits for a freeze that is not in force"
	case (c.Reason == rebootv1.OutsideWindowReason || c.Reason == rebootv1.FrozenReason) &&
		!dateAndTime.MatchString(c.Message) && m.opensSoon(machine):
		return "waits as " + c.Reason + " and does not say until when"
	default:
		return ""
	}
}

func (m moment) opensSoon(machine *clusterv1.Machine) bool {
	for t := m.time; t.Before(m.time.Add(lookAhead)); t = t.Add(time.Minute) {
		if m.frozen(machine, t) == "" && m.closed(machine, t) == "" {
			return true
		}
	}
	return false
}
