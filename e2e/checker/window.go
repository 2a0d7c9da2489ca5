package checker

import (
	"fmt"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// windowStep is finer than any window or freeze, which are whole seconds.
const windowStep = 250 * time.Millisecond

// outsideWindow objects unless the rules of some moment allow some instant at which the act may have been made.
// That is never after it was seen.
func (j *judge) outsideWindow(s stamp, name string, moments []moment) string {
	if j.remedying(s, name) {
		return ""
	}
	anyWindow, anyFreeze := j.overridden(moments, name, rebootv1.OverrideWindow), j.overridden(moments, name, rebootv1.OverrideFreeze)

	return throughout(moments, func(m moment) string {
		machine := m.machine(name)
		if machine == nil {
			return ""
		}
		var objection string
		for t := s.seen; !t.Before(s.seen.Add(-j.tolerance)); t = t.Add(-windowStep) {
			if objection = m.closed(machine, t); objection == "" || anyWindow {
				if objection = m.frozen(machine, t); objection == "" || anyFreeze {
					return ""
				}
			}
		}
		return objection
	})
}

// outlastsWindow objects to an order that another agent may still carry out after the window has closed.
func (j *judge) outlastsWindow(o order, name string) string {
	moments := j.around(o.stamp)
	if o.deadline.IsZero() || j.remedying(o.stamp, name) || j.overridden(moments, name, rebootv1.OverrideWindow) {
		return ""
	}
	return throughout(moments, func(m moment) string {
		if machine := m.machine(name); machine != nil && m.closed(machine, o.deadline.Add(-windowStep)) != "" {
			return "with a deadline past the end of its window"
		}
		return ""
	})
}

func (j *judge) overridden(moments []moment, machine string, o rebootv1.Override) bool {
	return sometime(moments, func(m moment) bool {
		return slices.ContainsFunc(m.working(machine), func(r *rebootv1.MachineReboot) bool { return m.overrides(r, o) })
	})
}

// closed names a set of windows that applies to the Machine and does not hold the instant.
func (m moment) closed(machine *clusterv1.Machine, t time.Time) string {
	var sets [][]string
	for _, text := range m.inherited(machine, rebootv1.WindowAnnotation) {
		sets = append(sets, []string{text})
	}
	for _, policy := range m.policiesOf(machine) {
		if policy.Spec.Windows != nil {
			sets = append(sets, policy.Spec.Windows)
		}
	}
	for _, windows := range sets {
		if open, err := anyOpen(windows, t); err != nil {
			return "under a window that allows nothing: " + err.Error()
		} else if !open {
			return fmt.Sprintf("outside the windows %q", windows)
		}
	}
	return ""
}

// frozen names a policy that has a freeze at the instant.
func (m moment) frozen(machine *clusterv1.Machine, t time.Time) string {
	for _, policy := range m.policiesOf(machine) {
		for _, freeze := range policy.Spec.Freezes {
			if !t.Before(freeze.From.Time) && t.Before(freeze.Until.Time) {
				return "inside a freeze of RebootPolicy " + policy.Name
			}
		}
	}
	return ""
}
