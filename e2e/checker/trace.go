package checker

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const deleteForMove = "clusterctl.cluster.x-k8s.io/delete-for-move"

// takenFromOthers objects when someone else's cordon or shield goes, or is marked as ours, during our work.
func (j *judge) takenFromOthers(s stamp, after client.Object, machine, what string) []Violation {
	if j.wroteByHand(after) || j.withoutSlot(s, machine) != "" {
		return nil
	}
	return []Violation{{Promise: NoTrace, Machine: machine, Detail: "someone else's " + what + " was removed or taken over during its reboot"}}
}

// recordDeletion objects to our deleting a person's record. Our own may be pruned.
func (j *judge) recordDeletion(s stamp, record *rebootv1.MachineReboot) []Violation {
	later := j.at(s.seen.Add(j.tolerance))
	cluster := j.clusters.at(later, j.cluster)
	born := j.versionsOf(record)[0].object
	standIn := born.Spec.Cancel && has(born.Labels, rebootv1.PhaseLabel)
	if has(record.Labels, rebootv1.TriggerLabel) || standIn || j.removedByHand(record) || j.everOurs(record.Spec.MachineName) == nil ||
		cluster == nil || cluster.DeletionTimestamp != nil || has(record.Annotations, deleteForMove) {
		return nil
	}
	return []Violation{{Promise: NoTrace, Machine: record.Spec.MachineName, Detail: "a person's MachineReboot " + record.Name + " was deleted"}}
}

// traces finds what is left of work that is finished or undone.
func (j *judge) traces(now moment) []Violation {
	var found []Violation
	for _, machine := range now.clusterMachines() {
		if machine.DeletionTimestamp != nil || len(now.working(machine.Name)) > 0 {
			continue
		}
		f := findings{machine: machine.Name, act: "is not under way, but"}
		var notes []string
		if j.profiled(now, machine) {
			notes = []string{rebootv1.HostProfileAnnotation, rebootv1.ProfileMarksAnnotation}
		}
		for _, mark := range now.machineMarks(machine, notes) {
			f.add(NoTrace, "has our "+mark)
		}
		if node := now.nodeOf(machine); node != nil {
			for _, mark := range j.nodeMarks(now, node, notes) {
				f.add(NoTrace, "its Node has our "+mark)
			}
			for _, objection := range j.notGivenBack(now, node, machine.Name) {
				f.add(NoTrace, objection)
			}
		}
		found = append(found, f.list...)
	}
	return slices.Concat(found, j.leftPods(now), j.leftProbes(now), leftJobs(now), leftFinalizers(now), leftTaints(now), leftOnHosts(now),
		j.leftProfilePods(now), j.leftSecrets(now), leftOnProfiles(now))
}

func (m moment) machineMarks(machine *clusterv1.Machine, staying []string) []string {
	staying = append(staying, rebootv1.LastBootAnnotation, rebootv1.RemediationsAnnotation)
	if failsHealthCheck(machine) {
		staying = append(staying, rebootv1.ReplaceAnnotation) // remediation has given up, and its owner has yet to act
	}
	if len(m.detections(machine)) > 0 || m.paused(machine) {
		staying = append(staying, rebootv1.DetectionAnnotation)
	}
	marks := ourMetadata(machine, staying)
	if machine.Annotations[clusterv1.MachineSkipRemediationAnnotation] == rebootv1.ShieldValue {
		marks = append(marks, "shield")
	}
	if strings.HasPrefix(machine.Annotations[clusterv1.DeleteMachineAnnotation], rebootv1.Group) {
		marks = append(marks, "annotation "+clusterv1.DeleteMachineAnnotation)
	}
	for _, gate := range machine.Spec.ReadinessGates {
		if gate.ConditionType == rebootv1.InServiceCondition {
			marks = append(marks, "readiness gate")
		}
	}
	return marks
}

func (j *judge) nodeMarks(now moment, node *corev1.Node, staying []string) []string {
	if inGrace(node, now.time) {
		staying = append(staying, rebootv1.BorrowedAnnotation)
	}
	marks := ourMetadata(node, staying)
	for _, taint := range node.Spec.Taints {
		if strings.HasPrefix(taint.Key, rebootv1.KeyPrefix) && taint.Key != rebootv1.PendingTaint {
			marks = append(marks, "taint "+taint.Key)
		}
	}
	if agentCondition(node) != nil && slices.ContainsFunc(j.nodes[node.Name], func(v version[*corev1.Node]) bool {
		return has(v.object.Annotations, rebootv1.OrderAnnotation)
	}) {
		marks = append(marks, "condition "+rebootv1.RebootReadyCondition)
	}
	if record := j.cordonOwner(node); record != "" && !j.deletedAfterFailing(record) {
		marks = append(marks, "cordon")
	}
	return marks
}

// ourMetadata lists the keys under our prefix that no person sets and that are not meant to stay.
func ourMetadata(o client.Object, staying []string) []string {
	staying = append(rebootv1.UserAnnotations(), staying...)
	var marks []string
	add := func(what string, keys []string) {
		for _, key := range keys {
			if strings.HasPrefix(key, rebootv1.KeyPrefix) && !slices.Contains(staying, key) {
				marks = append(marks, what+" "+key)
			}
		}
	}
	add("label", slices.Sorted(maps.Keys(o.GetLabels())))
	add("annotation", slices.Sorted(maps.Keys(o.GetAnnotations())))
	add("finalizer", o.GetFinalizers())
	return marks
}

// cordonOwner names the record that set the Node's present cordon, even if the annotation has since gone.
func (j *judge) cordonOwner(node *corev1.Node) string {
	for _, v := range slices.Backward(j.nodes[node.Name]) {
		if v.gone || !v.object.Spec.Unschedulable {
			break
		}
		if cordonedByUs(v.object) {
			return v.object.Annotations[rebootv1.CordonedByAnnotation]
		}
	}
	return ""
}

// deletedAfterFailing is the one case in which our cordon stays: a person takes a node that did not return.
func (j *judge) deletedAfterFailing(record string) bool {
	return slices.ContainsFunc(j.records[record], func(v version[*rebootv1.MachineReboot]) bool {
		return v.object.Phase() == rebootv1.PhaseFailed && (v.gone || v.object.DeletionTimestamp != nil)
	})
}

func (j *judge) leftPods(now moment) []Violation {
	var found []Violation
	for _, pod := range now.pods.all(now) {
		if !has(pod.Labels, rebootv1.HostPodLabel) || isProbe(pod) || servesProfile(pod) {
			continue
		}
		machine := j.machineOn(pod.Spec.NodeName)
		if pod.Labels[rebootv1.HostPodLabel] == "hook" {
			machine = hookedMachine(pod.Spec)
		}
		if len(now.working(machine)) == 0 {
			found = append(found, Violation{Promise: NoTrace, Machine: machine, Detail: "is not under way, but has our pod " + pod.Name})
		}
	}
	return found
}

func leftJobs(now moment) []Violation {
	var found []Violation
	for _, job := range now.jobs.all(now) {
		if machine := hookedMachine(job.Spec.Template.Spec); has(job.Labels, rebootv1.HookOfLabel) && len(now.working(machine)) == 0 {
			found = append(found, Violation{Promise: NoTrace, Machine: machine, Detail: "is not under way, but has our Job " + job.Name})
		}
	}
	return found
}

// hookedMachine reads whom a hook serves from what it is told, since it may run on any Node.
func hookedMachine(pod corev1.PodSpec) string {
	for _, container := range pod.Containers {
		for _, variable := range slices.Backward(container.Env) {
			if variable.Name == "MACHINE_NAME" {
				return variable.Value
			}
		}
	}
	return "an unnamed Machine"
}

func leftFinalizers(now moment) []Violation {
	var found []Violation
	for _, record := range now.records.all(now) {
		if record.Phase().Finished() && slices.Contains(record.Finalizers, rebootv1.Finalizer) {
			found = append(found, Violation{Promise: NoTrace, Machine: record.Spec.MachineName,
				Detail: "MachineReboot " + record.Name + " is finished, but has our finalizer"})
		}
	}
	return found
}
