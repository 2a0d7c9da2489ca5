package convert

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/selector"
)

// Selector reads a label selector as a person would write it in a policy, with matchLabels where they will do.
// It never returns nil.
func Selector(text string) (*metav1.LabelSelector, error) {
	field := &metav1.LabelSelector{}
	expressions, err := selector.Expressions(text)
	for _, e := range expressions {
		Require(field, e.Key, e.Operator, e.Values...)
	}
	return field, err
}

// Require narrows a selector.
func Require(field *metav1.LabelSelector, key string, operator metav1.LabelSelectorOperator, values ...string) {
	if _, taken := field.MatchLabels[key]; !taken && operator == metav1.LabelSelectorOpIn && len(values) == 1 {
		field.MatchLabels = labels.Merge(field.MatchLabels, labels.Set{key: values[0]})
		return
	}
	field.MatchExpressions = append(field.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: values})
}
