package marks

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// SetProfile gives a Node the labels and taints among items, and puts back what earlier ones replaced. One that
// someone has changed or removed since is set again only if repair lists it, so that no taint evicts pods unasked.
func SetProfile(n *corev1.Node, items map[string]stored.Item, repair []string) {
	before, after := stored.ProfileMarksOf(n), stored.ProfileMarks{}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, kept := items[key]; !kept && hostspec.OnNode(key) && hasMark(n, key, before[key].Value) {
			setMark(n, key, before[key].Prior)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(items)) {
		if !hostspec.OnNode(key) {
			continue
		}
		mark, known := before[key]
		if !known && !takeOver(n, key) {
			mark.Prior = markOf(n, key)
		}
		if value := items[key].Value; !known || mark.Value != value || slices.Contains(repair, key) {
			mark.Value = value
			setMark(n, key, &value)
		}
		after[key] = mark
	}
	after.WriteTo(n)
}

// ProfileDrift returns the sorted keys of the labels and taints among items that the Node lacks, or has otherwise.
func ProfileDrift(n *corev1.Node, items map[string]stored.Item) []string {
	var drifted []string
	for key, item := range items {
		if hostspec.OnNode(key) && !hasMark(n, key, item.Value) {
			drifted = append(drifted, key)
		}
	}
	slices.Sort(drifted)
	return drifted
}

// takeOver makes a label that a reboot has borrowed the profile's, or the reboot's end would remove it.
func takeOver(n *corev1.Node, key string) bool {
	borrowed := stored.BorrowedOf(n)
	if key != hostspec.LabelKey+corev1.LabelNodeExcludeBalancers || !borrowed.Excluded {
		return false
	}
	borrowed.Excluded = false
	borrowed.WriteTo(n)
	return true
}

func hasMark(n *corev1.Node, key, value string) bool {
	present := markOf(n, key)
	return present != nil && *present == value
}

// markOf is nil if the Node has no such label or taint.
func markOf(n *corev1.Node, key string) *string {
	if label, isLabel := strings.CutPrefix(key, hostspec.LabelKey); isLabel {
		if value, present := n.Labels[label]; present {
			return &value
		}
	} else if _, i := findTaint(n, key); i >= 0 {
		return new(n.Spec.Taints[i].Value)
	}
	return nil
}

// setMark removes the label or taint if value is nil.
func setMark(n *corev1.Node, key string, value *string) {
	label, isLabel := strings.CutPrefix(key, hostspec.LabelKey)
	switch taint, i := findTaint(n, key); {
	case isLabel && value == nil:
		delete(n.Labels, label)
	case isLabel:
		metav1.SetMetaDataLabel(&n.ObjectMeta, label, *value)
	case value != nil && i >= 0:
		n.Spec.Taints[i].Value = *value
	case value != nil:
		taint.Value = *value
		n.Spec.Taints = append(n.Spec.Taints, taint)
	case i >= 0:
		n.Spec.Taints = slices.Delete(n.Spec.Taints, i, i+1)
	}
}

// findTaint returns the taint that a key stands for, with no value, and its place on the Node or -1.
func findTaint(n *corev1.Node, key string) (corev1.Taint, int) {
	name, effect, _ := strings.Cut(strings.TrimPrefix(key, hostspec.TaintKey), ":")
	taint := corev1.Taint{Key: name, Effect: corev1.TaintEffect(effect)}
	return taint, slices.IndexFunc(n.Spec.Taints, func(t corev1.Taint) bool { return taint.MatchTaint(&t) })
}
