package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

const (
	// settlesWaited bounds the wait for a sentinel that a timer touches again and again.
	settlesWaited = 6
	separator     = "; "
	overUptime    = "the node has been up for longer than maxUptime"
)

// answers is the weightiest state that a check has found, with the words of each that found it.
type answers struct {
	state State
	words string
}

// weights put a need before a check that could not be made, and that before good news.
var weights = []State{Off, UpToDate, Stale, Failed, Needed}

func (a *answers) add(state State, words string) {
	if state == a.state {
		a.words += separator + words
	} else if slices.Index(weights, state) > slices.Index(weights, a.state) {
		a.state, a.words = state, words
	}
}

// check makes every check. One yes is a need, and otherwise one that could not be made leaves it unknown.
func (m *memory) check() Finding {
	switch {
	case m.Rules.Invalid != "":
		return Finding{State: Failed, Message: "nothing is checked. " + m.Rules.Invalid}
	case health.NodeInfo(m.Machine, m.Node).BootID == "":
		return Finding{State: Stale, Message: "the Machine has no Node that reports a boot"}
	case m.Node == nil && m.settings.ReadsNode() && m.known.Need != "":
		// What the Node last showed is all there is to go by.
		f := m.checkProbe(&answers{})
		f.State, f.Message = Needed, m.known.Need
		return f
	}
	found := &answers{}
	f := m.checkProbe(found)
	m.checkNode(found)
	f.Changes = rules.Earliest(f.Changes, m.checkUptime(found))
	f.State, f.Message = cmp.Or(found.state, UpToDate), prose.Text(found.words)
	return f
}

// checkProbe returns the part of the finding that only a probe can give.
func (m *memory) checkProbe(found *answers) Finding {
	result := &m.known.Probe
	staleAt := result.At.Add(2*m.settings.Interval + m.settings.Timeout)
	switch system := health.ForeignSystem(m.Machine, m.Node); {
	case m.settings.Digest == "":
	case system != "":
		found.add(Failed, "the probe needs Linux, and this node runs "+system)
	case result.Checks != m.settings.Digest:
		found.add(Stale, "this boot has not been probed yet")
	case !m.Now.Before(staleAt):
		found.add(Stale, "the last probe was at "+prose.Time(result.At))
	default:
		found.add(stateOf(helper.Answer(result.Need)), result.Message)
		f := Finding{Changes: staleAt}
		f.Unquiet, f.QuietAt = m.unquiet()
		return f
	}
	return Finding{}
}

func stateOf(answer helper.Answer) State {
	switch answer {
	case helper.Yes:
		return Needed
	case helper.No:
		return UpToDate
	default:
		return Failed
	}
}

// unquiet takes files for settled only on the word of a probe that came after the time was up.
func (m *memory) unquiet() (string, time.Time) {
	result := &m.known.Probe
	if result.Busy != "" {
		return "The host's package manager is at work: " + result.Busy, time.Time{}
	}
	settled := result.ChangedAt.Add(m.settings.Settle)
	if !result.RestlessSince.IsZero() {
		settled = rules.Earliest(settled, result.RestlessSince.Add(settlesWaited*m.settings.Settle))
	}
	if result.Stamp != "" && result.At.Before(settled) {
		return "What asks for the reboot on the host has only just changed, and must stay as it is until " + prose.Time(settled), settled
	}
	return "", time.Time{}
}

func (m *memory) checkNode(found *answers) {
	switch {
	case !m.settings.ReadsNode():
		return
	case m.Node == nil:
		found.add(Stale, "the Node cannot be read")
		return
	}
	found.add(UpToDate, "the Node shows no need")
	for _, have := range m.Node.Status.Conditions {
		if Asks(m.settings, have) {
			found.add(Needed, fmt.Sprintf("the Node's condition %s is %s", have.Type, have.Status))
		} else if have.Status == corev1.ConditionUnknown && slices.ContainsFunc(m.settings.NodeConditions, ofType(have)) {
			found.add(Failed, fmt.Sprintf("the Node's condition %s is Unknown", have.Type))
		}
	}
	for _, match := range m.settings.NodeLabels {
		if text, has := matchKey(match, m.Node.Labels); has {
			found.add(Needed, "the Node has the label "+text)
		}
	}
	for _, match := range m.settings.NodeAnnotations {
		if text, has := matchKey(match, m.Node.Annotations); has {
			found.add(Needed, "the Node has the annotation "+text)
		}
	}
}

// Asks reports whether a Node's condition means a need.
func Asks(settings *rules.Detection, have corev1.NodeCondition) bool {
	return slices.ContainsFunc(settings.NodeConditions, func(match rebootv1.NodeConditionMatch) bool {
		return ofType(have)(match) && health.SameName(have.Status, cmp.Or(match.Status, corev1.ConditionTrue))
	})
}

func ofType(have corev1.NodeCondition) func(rebootv1.NodeConditionMatch) bool {
	return func(match rebootv1.NodeConditionMatch) bool { return health.SameName(string(have.Type), match.Type) }
}

// matchKey leaves the value out of its words, since an agent may keep a timestamp there.
func matchKey(match rebootv1.KeyMatch, have map[string]string) (string, bool) {
	key := strings.TrimSpace(match.Key)
	value, present := have[key]
	if value = strings.TrimSpace(value); match.Value == "" {
		return key, present && !health.SameName(value, "false")
	}
	return key, present && health.SameName(value, match.Value)
}

// checkUptime returns when the limit is reached, if it is not yet.
func (m *memory) checkUptime(found *answers) time.Time {
	if m.settings.MaxUptime == 0 {
		return time.Time{}
	}
	limit := m.known.BootedAt.Add(m.settings.MaxUptime)
	if m.Now.Before(limit) {
		found.add(UpToDate, "the node is within maxUptime")
		return limit
	}
	found.add(Needed, overUptime)
	return time.Time{}
}
