package gates

import (
	"fmt"
	"slices"
	"strings"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// judgeAlerts goes by the rules, not by the list of alerts. That list is just as empty when a name is misspelt,
// a rule is broken or Prometheus has only now started as when all is well.
func judgeAlerts(selector *rebootv1.AlertSelector, answer promv1.RulesResult) error {
	if answer.Groups == nil {
		return errMalformed
	}
	var selected, firing, unevaluated []string
	for _, rule := range selectedRules(selector, answer) {
		selected = append(selected, rule.Name)
		if rule.Health != promv1.RuleHealthGood {
			unevaluated = append(unevaluated, rule.Name)
		}
		for _, alert := range rule.Alerts {
			switch {
			case alert == nil || !listed([]string{"firing", "pending", "inactive"}, string(alert.State)):
				return errMalformed
			case same(string(alert.State), string(promv1.AlertStateFiring)) && hasLabels(alert.Labels, selector.Labels):
				firing = append(firing, rule.Name)
			}
		}
	}
	missing := slices.DeleteFunc(slices.Clone(selector.Names), func(name string) bool { return listed(selected, name) })
	switch {
	case len(firing) > 0:
		return fmt.Errorf("these alerts are firing: %s", prose.Names(firing))
	case len(missing) > 0:
		return noAnswer(prometheus, "it has no matching alerting rule named "+prose.Names(missing))
	case len(selected) == 0:
		return noAnswer(prometheus, "it has no alerting rule that the gate selects")
	case len(unevaluated) > 0:
		return noAnswer(prometheus, "these rules have failed, or have not run yet: "+prose.Names(unevaluated))
	}
	return nil
}

// selectedRules returns those that can raise an alert that counts.
func selectedRules(selector *rebootv1.AlertSelector, answer promv1.RulesResult) []promv1.AlertingRule {
	var rules []promv1.AlertingRule
	for _, group := range answer.Groups {
		for _, each := range group.Rules {
			rule, alerting := each.(promv1.AlertingRule)
			if alerting && (len(selector.Names) == 0 || listed(selector.Names, rule.Name)) &&
				!listed(selector.IgnoreNames, rule.Name) && !rulesOut(rule.Labels, selector.Labels) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// rulesOut reports whether a rule fixes a wanted label at another value. A template may give any.
func rulesOut(fixed model.LabelSet, wanted map[string]string) bool {
	for key, want := range wanted {
		if value, set := fixed[model.LabelName(key)]; set && !strings.Contains(string(value), "{{") && !same(string(value), want) {
			return true
		}
	}
	return false
}

// hasLabels takes an empty value to mean that the label is absent, as Prometheus does.
func hasLabels(labels model.LabelSet, wanted map[string]string) bool {
	for key, want := range wanted {
		found := want == "" && labels[model.LabelName(key)] == ""
		for name, value := range labels {
			found = found || (same(string(name), key) && same(string(value), want))
		}
		if !found {
			return false
		}
	}
	return true
}
