package checker

import (
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// inGrace reports whether the autoscaler's annotation, and our note of it, may still be on the Node.
func inGrace(node *corev1.Node, now time.Time) bool {
	var note struct {
		Until time.Time `json:"until"`
	}
	return json.Unmarshal([]byte(node.Annotations[rebootv1.BorrowedAnnotation]), &note) == nil && now.Before(note.Until)
}

// notGivenBack lists the keys of other tools that are not as their owners last left them.
func (j *judge) notGivenBack(now moment, node *corev1.Node, machine string) []string {
	var found []string
	check := func(what string, read func(*corev1.Node) string) {
		if theirs, known := j.leftByOthers(node, machine, read); known && theirs != read(node) {
			found = append(found, fmt.Sprintf("its Node's %s is %s, and was %s before", what, read(node), theirs))
		}
	}
	check("label "+corev1.LabelNodeExcludeBalancers, func(n *corev1.Node) string { return shown(n.Labels, corev1.LabelNodeExcludeBalancers) })
	if !inGrace(node, now.time) {
		check("annotation "+scaleDownDisabled, func(n *corev1.Node) string { return shown(n.Annotations, scaleDownDisabled) })
	}
	return found
}

// leftByOthers is the last value that was written by hand, or while we had nothing to do with the Node.
func (j *judge) leftByOthers(node *corev1.Node, machine string, read func(*corev1.Node) string) (value string, known bool) {
	var before *corev1.Node
	for _, v := range j.nodes[node.Name] {
		borrowed := has(v.object.Annotations, rebootv1.BorrowedAnnotation)
		switch {
		case v.object.UID != node.UID:
			continue
		case before == nil:
			value, known = read(v.object), !borrowed
		case read(v.object) == read(before):
		case j.wroteByHand(v.object),
			!borrowed && !has(before.Annotations, rebootv1.BorrowedAnnotation) && j.withoutSlot(v.stamp, machine) != "":
			value, known = read(v.object), true
		}
		before = v.object
	}
	return value, known
}

func shown(set map[string]string, key string) string {
	if !has(set, key) {
		return "absent"
	}
	return fmt.Sprintf("%q", set[key])
}
