package e2e_test

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tap"
)

// Telling the manager's writes apart by what they look like, so that no spec needs a list of them.

// changesState leaves out events and the leader's Lease, on which no reboot rests.
func changesState(c *tap.Call) bool {
	return c.Write() && c.Resource != "events" && c.Resource != "leases"
}

// kindOf is the same for the same step of any reboot, such as "patch nodes cordoned-by unschedulable".
func kindOf(c *tap.Call) string {
	kind := []string{c.Verb, path.Join(c.Resource, c.Subresource)}
	switch {
	case c.Verb != "patch":
	case c.Subresource == "status":
		kind = append(kind, reasonsIn(c)...)
	default:
		kind = append(kind, fieldsIn("", c.Body)...)
	}
	return strings.Join(kind, " ")
}

// reasonsIn has those of our own conditions, since a patch holds the whole list.
func reasonsIn(c *tap.Call) []string {
	var patch struct {
		Status struct{ Conditions []metav1.Condition }
	}
	_ = json.Unmarshal(c.Body, &patch) // A patch of another form has none.
	ours := []string{rebootv1.RebootAllowedCondition, rebootv1.InServiceCondition}
	var reasons []string
	for _, condition := range patch.Status.Conditions {
		if c.Group == rebootv1.Group || slices.Contains(ours, condition.Type) {
			reasons = append(reasons, condition.Type+"="+condition.Reason)
		}
	}
	return reasons
}

// fieldsIn names what a merge patch sets, and with a minus what it removes. Only the phase is given with its value.
func fieldsIn(name string, value json.RawMessage) []string {
	var children map[string]json.RawMessage
	switch {
	case name == "resourceVersion":
		return nil
	case name == rebootv1.PhaseLabel:
		return []string{"phase=" + strings.Trim(string(value), `"`)}
	case string(value) == "null":
		return []string{"-" + path.Base(name)}
	case json.Unmarshal(value, &children) != nil:
		return []string{path.Base(name)}
	}
	var fields []string
	for _, child := range slices.Sorted(maps.Keys(children)) {
		fields = append(fields, fieldsIn(child, children[child])...)
	}
	return fields
}

func grants(c *tap.Call) bool {
	return slices.Contains(fieldsIn("", c.Body), path.Base(rebootv1.InProgressLabel))
}

func movesTo(phase rebootv1.Phase) func(*tap.Call) bool {
	return func(c *tap.Call) bool {
		return c.Verb == "patch" && slices.Contains(fieldsIn("", c.Body), "phase="+string(phase))
	}
}

// interceptWrites shows see each change of state that goes through one of the taps.
func interceptWrites(see func(*tap.Call), taps ...*tap.Tap) (remove func()) {
	var removals []func()
	for _, t := range taps {
		removals = append(removals, t.Intercept(func(c *tap.Call) {
			if changesState(c) {
				see(c)
			}
		}))
	}
	return func() {
		for _, remove := range removals {
			remove()
		}
	}
}
