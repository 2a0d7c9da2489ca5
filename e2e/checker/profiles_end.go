package checker

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// profiled reports whether a profile's notes may be on the Machine and its Node.
func (j *judge) profiled(now moment, machine *clusterv1.Machine) bool {
	if now.paused(machine) || len(now.profilesOf(machine)) > 0 {
		return true
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(j.profiles)), func(name string) bool {
		return hostNoteOn(machine).holds(name) && (j.profiles.at(now, name) != nil || j.removedByForce(name))
	})
}

// removedByForce reports whether a person took the finalizer of a profile that is gone. The answer to the write that
// ends an object carries the version before it.
func (j *judge) removedByForce(profile string) bool {
	versions := j.profiles[profile]
	return len(versions) > 1 && j.wroteByHand(versions[len(versions)-2].object)
}

// leftProfilePods gives UIDs, since the next pod has the same name.
func (j *judge) leftProfilePods(now moment) []Violation {
	var found []Violation
	for _, pod := range slices.DeleteFunc(now.pods.all(now), func(pod *corev1.Pod) bool { return !servesProfile(pod) }) {
		name := j.machineOn(pod.Spec.NodeName)
		if machine := now.machine(name); !now.paused(machine) && (machine == nil || !j.stillNeeded(now, pod, machine)) {
			found = append(found, Violation{Promise: NoTrace, Machine: name,
				Detail: fmt.Sprintf("still has our %s pod %s (%s)", pod.Labels[rebootv1.HostPodLabel], pod.Name, pod.UID)})
		}
	}
	return found
}

func (j *judge) stillNeeded(now moment, pod *corev1.Pod, machine *clusterv1.Machine) bool {
	if pod.Labels[rebootv1.HostPodLabel] == rebootv1.HostPodDrift {
		return !podEnded(pod) && j.profiled(now, machine)
	}
	update := hostNoteOn(machine).Update
	return update != nil && update.ID == jobOf(pod).ID
}

// leftSecrets finds orders, which may hold secret content, that no pod is there to read.
func (j *judge) leftSecrets(now moment) []Violation {
	var found []Violation
	for _, secret := range now.secrets.all(now) {
		reads := func(pod *corev1.Pod) bool {
			return pod.Namespace == secret.Namespace && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
				return v.Secret != nil && v.Secret.SecretName == secret.Name
			})
		}
		if !has(secret.Labels, rebootv1.HostPodLabel) || slices.ContainsFunc(now.pods.all(now), reads) {
			continue
		}
		machine := "an unnamed Machine"
		for key := range j.pods {
			if pod := j.pods.last(key); reads(pod) {
				machine = j.machineOn(pod.Spec.NodeName)
			}
		}
		found = append(found, Violation{Promise: NoTrace, Machine: machine, Detail: fmt.Sprintf("still has our Secret %s (%s)", secret.Name, secret.UID)})
	}
	return found
}

// leftOnProfiles finds a turn that nobody uses, and a finalizer that waits for no Machine of any Cluster.
func leftOnProfiles(now moment) []Violation {
	var found []Violation
	for _, profile := range now.profiles.all(now) {
		if turn := rolloutOf(profile).Turn; now.everOurs(turn) != nil {
			if machine := now.machine(turn); machine == nil || hostNoteOn(machine).Update == nil && hostNoteOn(machine).Wanted == nil {
				found = append(found, Violation{Promise: NoTrace, Machine: turn, Detail: "has nothing to update, but has the turn of HostProfile " + profile.Name})
			}
		}
		held := slices.ContainsFunc(now.machines.all(now), func(m *clusterv1.Machine) bool { return hostNoteOn(m).holds(profile.Name) })
		if profile.DeletionTimestamp != nil && slices.Contains(profile.Finalizers, rebootv1.RestoreFinalizer) && !held {
			found = append(found, Violation{Promise: NoTrace, Machine: "HostProfile " + profile.Name, Detail: "is on no Machine, but has our finalizer"})
		}
	}
	return found
}

// silentProfiles finds Machines that lack a profile's revision, or keep one that they should not, and do not say why.
func silentProfiles(now moment) []Violation {
	var found []Violation
	for _, profile := range now.profiles.all(now) {
		if c := meta.FindStatusCondition(profile.Status.Conditions, rebootv1.ReadyCondition); c != nil && c.Reason == rebootv1.ProfilesOffReason {
			continue
		}
		behind := slices.DeleteFunc(now.clusterMachines(), func(m *clusterv1.Machine) bool { return !now.behind(m, profile) })
		for _, machine := range behind {
			if !explained(machine.Status.Conditions, rebootv1.HostProfileUpToDateCondition) {
				found = append(found, Violation{Promise: AReason, Machine: machine.Name, Detail: "waits for HostProfile " + profile.Name + " and does not say on what"})
			}
		}
		if len(behind) > 0 && !explained(profile.Status.Conditions, rebootv1.ReadyCondition) {
			found = append(found, Violation{Promise: AReason, Machine: "HostProfile " + profile.Name, Detail: "waits for Machines and does not say so"})
		}
	}
	return found
}

func (m moment) behind(machine *clusterv1.Machine, profile *rebootv1.HostProfile) bool {
	applied, holds := hostNoteOn(machine).Applied.Revisions[profile.Name]
	switch {
	case machine.DeletionTimestamp != nil:
		return false
	case profile.DeletionTimestamp == nil && slices.Contains(m.profilesOf(machine), profile):
		return !holds || applied != profile.Status.Revision
	default:
		return holds
	}
}

func explained(conditions []metav1.Condition, conditionType string) bool {
	c := meta.FindStatusCondition(conditions, conditionType)
	return c != nil && c.Status != metav1.ConditionTrue && c.Message != ""
}
