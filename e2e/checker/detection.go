package checker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const (
	defaultProbeSeconds = 120
	// maxAttempts is how many reboots in a row one need may cause.
	maxAttempts = 3
)

func isProbe(pod *corev1.Pod) bool {
	return pod.Namespace == rebootv1.HostNamespace && pod.Labels[rebootv1.HostPodLabel] == rebootv1.HostPodProbe
}

func detected(record *rebootv1.MachineReboot) bool {
	return record != nil && record.Labels[rebootv1.TriggerLabel] == rebootv1.TriggerDetection
}

// detections returns what the policies of a Machine, which may be nil, say of detection.
func (m moment) detections(machine *clusterv1.Machine) []*rebootv1.Detection {
	if machine == nil {
		return nil
	}
	var found []*rebootv1.Detection
	for _, policy := range m.policiesOf(machine) {
		if policy.Spec.Detection != nil {
			found = append(found, policy.Spec.Detection)
		}
	}
	return found
}

// probe judges a probe pod's privileges. It is no order, and may run at any hour.
func (j *judge) probe(s stamp, pod *corev1.Pod) []Violation {
	f := findings{machine: j.machineOn(pod.Spec.NodeName), act: "was probed, with no policy that has detection.command, by a pod that"}
	if sometime(j.around(s), func(m moment) bool {
		return slices.ContainsFunc(m.detections(m.machine(f.machine)), func(d *rebootv1.Detection) bool { return d.Command != nil })
	}) {
		return nil
	}
	shared := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		own := ptr.Deref(container.SecurityContext, corev1.SecurityContext{})
		if ptr.Deref(cmp.Or(own.RunAsUser, shared.RunAsUser), 0) == 0 && !ptr.Deref(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot), false) {
			f.add(NoHarm, "may run as root")
		}
		if ptr.Deref(own.Privileged, false) {
			f.add(NoHarm, "is privileged")
		}
		for _, mount := range container.VolumeMounts {
			if !mount.ReadOnly {
				f.add(NoHarm, "may write to "+mount.MountPath)
			}
		}
	}
	return f.list
}

// leftProbes finds probe pods that have ended or are overdue. It gives their UIDs, since the next may have the
// same name.
func (j *judge) leftProbes(now moment) []Violation {
	var found []Violation
	for _, pod := range slices.DeleteFunc(now.pods.all(now), func(pod *corev1.Pod) bool { return !isProbe(pod) }) {
		name := j.machineOn(pod.Spec.NodeName)
		machine := now.machine(name)
		inTime := slices.ContainsFunc(now.detections(machine), func(d *rebootv1.Detection) bool {
			return now.time.Sub(pod.CreationTimestamp.Time) < time.Duration(ptr.Deref(d.TimeoutSeconds, defaultProbeSeconds))*time.Second
		})
		if (podEnded(pod) || !inTime) && !now.paused(machine) {
			found = append(found, Violation{Promise: NoTrace, Machine: name, Detail: fmt.Sprintf("still has our probe pod %s (%s)", pod.Name, pod.UID)})
		}
	}
	return found
}

// undetected objects to a start for a need that no policy asks to act on.
func (j *judge) undetected(s start, machine *clusterv1.Machine) string {
	if !detected(s.record) || sometime(j.around(s.stamp), func(m moment) bool {
		return slices.ContainsFunc(m.detections(m.machine(machine.Name)), func(d *rebootv1.Detection) bool { return d.Mode != rebootv1.DetectOnly })
	}) {
		return ""
	}
	return "for a detected need, although no policy has detection reboot it"
}

// looping objects to one more reboot for a need that enough of them have failed to cure.
func (j *judge) looping(o order, machine string) string {
	if !detected(j.issuer(o, machine)) {
		return ""
	}
	var row []order
	for _, next := range j.orders {
		if next.node != o.node || next.seen.After(o.seen) || !detected(j.issuer(next, machine)) {
			continue
		}
		row = append(slices.DeleteFunc(row, func(earlier order) bool {
			return earlier.bootID == next.bootID || j.forgiven(earlier, next, machine)
		}), next)
	}
	if len(row) > maxAttempts {
		return fmt.Sprintf("for a detected need that had outlasted %d reboots in a row", len(row)-1)
	}
	return ""
}

// forgiven reports whether, between two orders, the need went, detection was off, or a person acknowledged the first.
func (j *judge) forgiven(first, second order, name string) bool {
	attempt := outcome{stamp: first.stamp, record: j.issuer(first, name)}
	return slices.ContainsFunc(j.machines[name], func(v version[*clusterv1.Machine]) bool {
		c := meta.FindStatusCondition(v.object.Status.Conditions, rebootv1.BootUpToDateCondition)
		return v.seen.After(first.seen) && v.seen.Before(second.seen) && c != nil &&
			(c.Status == metav1.ConditionTrue || c.Reason == rebootv1.DetectionOffReason)
	}) || sometime(j.around(second.stamp), func(m moment) bool {
		machine := m.machine(name)
		return machine != nil && m.acknowledged(attempt, machine)
	})
}
