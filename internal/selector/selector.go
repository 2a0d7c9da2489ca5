// Package selector turns label selectors as people type them into the form that the API's fields have.
package selector

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

var operators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// Expressions reads a selector. metav1.ParseToLabelSelector refuses !=, and drops one of two values for a key.
func Expressions(text string) ([]metav1.LabelSelectorRequirement, error) {
	requirements, err := labels.ParseToRequirements(text)
	var expressions []metav1.LabelSelectorRequirement
	for _, r := range requirements {
		if operators[r.Operator()] == "" {
			return nil, fmt.Errorf("it has %q, and a selector in an object cannot compare numbers: list the values, as in \"key in (1,2)\"", r.String())
		}
		expressions = append(expressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operators[r.Operator()], Values: r.Values().List()})
	}
	return expressions, err
}
