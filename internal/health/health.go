// Package health reads how a Machine and its Node are doing from their conditions.
package health

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// NodeReady reports whether the Node is Ready.
func NodeReady(node *corev1.Node) bool {
	return readyCondition(node).Status == corev1.ConditionTrue
}

// Heartbeat returns when the kubelet last posted its status, by the node's own clock. Unlike the Lease,
// that status is written together with the boot ID.
func Heartbeat(node *corev1.Node) time.Time {
	return readyCondition(node).LastHeartbeatTime.UTC()
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	if node != nil {
		for _, c := range node.Status.Conditions {
			if c.Type == corev1.NodeReady {
				return c
			}
		}
	}
	return corev1.NodeCondition{}
}

// BeingRemediated reports whether a health check, or a person, has handed the Machine to remediation.
// The remediation conditions can outlast the sickness, so alone they mean nothing.
func BeingRemediated(machine *clusterv1.Machine) bool {
	conditions := machine.Status.Conditions
	if metav1.HasAnnotation(machine.ObjectMeta, clusterv1.RemediateMachineAnnotation) {
		return true
	}
	return meta.IsStatusConditionFalse(conditions, clusterv1.MachineHealthCheckSucceededCondition) &&
		(meta.IsStatusConditionFalse(conditions, clusterv1.MachineOwnerRemediatedCondition) ||
			meta.IsStatusConditionFalse(conditions, clusterv1.MachineExternallyRemediatedCondition))
}

// MarkedSince reports whether a health check has found the Machine unhealthy at or after a time.
func MarkedSince(machine *clusterv1.Machine, since time.Time) bool {
	c := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
	return c != nil && c.Status == metav1.ConditionFalse && !c.LastTransitionTime.Time.Before(since.Truncate(time.Second))
}
