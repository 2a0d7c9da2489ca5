package webhooks

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// maxSelectorTerms has room for a list of all the names in the largest cluster, twice. The schema cannot bound a
// selector, which is compiled at each pass and matched against each Machine.
const maxSelectorTerms = 10000

// selectorAt is a selector, which may be nil, and its field.
type selectorAt struct {
	path     *field.Path
	selector *metav1.LabelSelector
}

// oversized passes over selectors that the object had before, so that it can still be paused or mended.
func oversized(before, after []selectorAt) field.ErrorList {
	var errs field.ErrorList
	for _, s := range after {
		same := func(old selectorAt) bool { return equality.Semantic.DeepEqual(old.selector, s.selector) }
		if terms := s.terms(); terms > maxSelectorTerms && !slices.ContainsFunc(before, same) {
			errs = append(errs, field.Invalid(s.path, field.OmitValueType{}, fmt.Sprintf(
				"has %d keys and values, and the most is %d: give what it selects a label in common", terms, maxSelectorTerms)))
		}
	}
	return errs
}

func (s selectorAt) terms() int {
	if s.selector == nil {
		return 0
	}
	terms := 2 * len(s.selector.MatchLabels)
	for _, expression := range s.selector.MatchExpressions {
		terms += 1 + len(expression.Values)
	}
	return terms
}

func scopeSelectors(clusters, machines *metav1.LabelSelector) []selectorAt {
	spec := field.NewPath("spec")
	return []selectorAt{{spec.Child("clusterSelector"), clusters}, {spec.Child("machineSelector"), machines}}
}

func policySelectors(policy *rebootv1.RebootPolicySpec) []selectorAt {
	spec, all := field.NewPath("spec"), scopeSelectors(policy.ClusterSelector, policy.MachineSelector)
	if policy.Drain != nil {
		all = append(all, selectorAt{spec.Child("drain", "podSelector"), policy.Drain.PodSelector})
	}
	if policy.Gates == nil {
		return all
	}
	for i := range policy.Gates.Pods {
		all = append(all, selectorAt{spec.Child("gates", "pods").Index(i).Child("selector"), &policy.Gates.Pods[i].Selector})
	}
	for i, gate := range policy.Gates.Resources {
		all = append(all, selectorAt{spec.Child("gates", "resources").Index(i).Child("selector"), gate.Selector})
	}
	return all
}
