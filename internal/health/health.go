// Package health reads how a Machine and its Node are doing from their conditions.
package health

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
)

// NodeReady reports whether the Node is Ready.
func NodeReady(node *corev1.Node) bool {
	return readyCondition(node).Status == corev1.ConditionTrue
}

// KubeletSilent reports whether the kubelet has stopped reporting.
func KubeletSilent(node *corev1.Node) bool {
	status := readyCondition(node).Status
	return status != corev1.ConditionTrue && status != corev1.ConditionFalse
}

// Heartbeat returns when the kubelet last posted its status, by the node's own clock. Unlike the Lease,
// that status is written together with the boot ID.
func Heartbeat(node *corev1.Node) time.Time {
	return instant.Writable(readyCondition(node).LastHeartbeatTime.UTC())
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	if node != nil {
		for i := range node.Status.Conditions {
			if c := &node.Status.Conditions[i]; c.Type == corev1.NodeReady {
				return *c
			}
		}
	}
	return corev1.NodeCondition{}
}

// BeingRemediated reports whether a health check, or a person, has handed the Machine to remediation.
// The remediation conditions can outlast the sickness, so alone they mean nothing.
func BeingRemediated(machine *clusterv1.Machine) bool {
	return metav1.HasAnnotation(machine.ObjectMeta, clusterv1.RemediateMachineAnnotation) ||
		BeingReplaced(machine) || AwaitsExternalRemediation(machine)
}

// BeingReplaced reports whether the Machine's owner, or this manager, is about to delete it as unhealthy.
func BeingReplaced(machine *clusterv1.Machine) bool {
	return metav1.HasAnnotation(machine.ObjectMeta, rebootv1.ReplaceAnnotation) || markedFor(machine, clusterv1.MachineOwnerRemediatedCondition)
}

// AwaitsExternalRemediation reports whether a health check has handed the Machine to a remediation template.
func AwaitsExternalRemediation(machine *clusterv1.Machine) bool {
	return markedFor(machine, clusterv1.MachineExternallyRemediatedCondition)
}

func markedFor(machine *clusterv1.Machine, remediated string) bool {
	return Shows(machine, clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionFalse) && Shows(machine, remediated, metav1.ConditionFalse)
}

// Shows reports whether a condition of the Machine has a status. Unlike meta.IsStatusConditionTrue, it copies none.
func Shows(machine *clusterv1.Machine, condition string, status metav1.ConditionStatus) bool {
	c := meta.FindStatusCondition(machine.Status.Conditions, condition)
	return c != nil && c.Status == status
}

// InControlPlane reports whether a Machine belongs to the control plane.
func InControlPlane(machine *clusterv1.Machine) bool {
	_, found := machine.Labels[clusterv1.MachineControlPlaneLabel]
	return found
}

// componentConditions are what the kubeadm control plane, and providers that follow it, report on Machines.
var componentConditions = []string{
	"EtcdMemberHealthy", "EtcdPodHealthy", "APIServerPodHealthy", "ControllerManagerPodHealthy", "SchedulerPodHealthy",
}

// SickComponent names a condition of a control-plane Machine's etcd member or components that is not True.
// It is empty if there is none, or its provider reports none.
func SickComponent(machine *clusterv1.Machine) string {
	for _, kind := range componentConditions {
		if c := meta.FindStatusCondition(machine.Status.Conditions, kind); c != nil && c.Status != metav1.ConditionTrue {
			return kind + " is " + string(c.Status)
		}
	}
	return ""
}

// PodReady reports whether a pod is Ready.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// PodFinished reports whether a pod is only history.
func PodFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// SameName compares a condition's type or status with what a person typed. It forgives letter case and spaces,
// since a gate that never matches fails open without a word.
func SameName[T ~string](have, want T) bool {
	trimmed := strings.TrimSpace(string(want))
	return len(have) == len(trimmed) && strings.EqualFold(string(have), trimmed)
}

// MarkedSince reports whether a health check has found the Machine unhealthy at or after a time.
func MarkedSince(machine *clusterv1.Machine, since time.Time) bool {
	c := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
	return c != nil && c.Status == metav1.ConditionFalse && !c.LastTransitionTime.Time.Before(since.Truncate(time.Second))
}

// Joined returns when a Machine's Node registered. Without the Node, the Machine's own age stands in.
func Joined(machine *clusterv1.Machine, node *corev1.Node) time.Time {
	if node != nil && !node.CreationTimestamp.IsZero() {
		return node.CreationTimestamp.Time
	}
	return machine.CreationTimestamp.Time
}

// ReadySince returns when the Node last became Ready. It is zero if it is not.
func ReadySince(node *corev1.Node) time.Time {
	if !NodeReady(node) {
		return time.Time{}
	}
	return instant.Writable(readyCondition(node).LastTransitionTime.Time)
}

// NodeInfo prefers the Node's own word to the Machine's copy of it. The Node may be nil.
func NodeInfo(machine *clusterv1.Machine, node *corev1.Node) *corev1.NodeSystemInfo {
	if node != nil {
		return &node.Status.NodeInfo
	}
	if machine.Status.NodeInfo != nil {
		return machine.Status.NodeInfo
	}
	return &corev1.NodeSystemInfo{}
}

// ForeignSystem names the node's operating system, if it is known and is not Linux. The Node may be nil.
func ForeignSystem(machine *clusterv1.Machine, node *corev1.Node) string {
	system := NodeInfo(machine, node).OperatingSystem
	if node != nil && (system == "" || system == "linux") {
		system = node.Labels[corev1.LabelOSStable]
	}
	if strings.EqualFold(system, "linux") {
		return ""
	}
	return system
}

// SystemWithoutSystemd names the node's system if that is known to have no systemd.
func SystemWithoutSystemd(machine *clusterv1.Machine, node *corev1.Node) string {
	if system := ForeignSystem(machine, node); system != "" || !strings.HasPrefix(NodeInfo(machine, node).OSImage, "Talos") {
		return system
	}
	return "Talos"
}
