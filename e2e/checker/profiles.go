package checker

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// hostNote is what HostProfileAnnotation says of a Machine.
type hostNote struct {
	Applied contents `json:"applied"`
	Wanted  *struct {
		Action rebootv1.HostAction `json:"action"`
		// Changed has a revision for each profile that differs.
		Changed map[string]string `json:"changed"`
	} `json:"wanted"`
	Update *struct {
		ID     string   `json:"id"`
		Target contents `json:"target"`
	} `json:"update"`
}

// contents is what a Machine has of its profiles, or is to have.
type contents struct {
	Revisions map[string]string `json:"revisions"`
	Items     map[string]struct {
		Value  string              `json:"value"`
		Action rebootv1.HostAction `json:"action"`
	} `json:"items"`
}

// rolloutNote is what RolloutAnnotation says of a profile.
type rolloutNote struct {
	Turn   string `json:"turn"`
	Failed []struct {
		Revision string    `json:"revision"`
		At       time.Time `json:"at"`
	} `json:"failed"`
}

// jobNote is what ProfileJobAnnotation says of a pod.
type jobNote struct {
	Job string `json:"job"`
	ID  string `json:"id"`
}

// noted reads an annotation. One that is absent or damaged is empty.
func noted[T any](o metav1.Object, key string) T {
	var note, empty T
	if json.Unmarshal([]byte(o.GetAnnotations()[key]), &note) != nil {
		return empty
	}
	return note
}

func hostNoteOn(machine *clusterv1.Machine) hostNote {
	return noted[hostNote](machine, rebootv1.HostProfileAnnotation)
}

func rolloutOf(profile *rebootv1.HostProfile) rolloutNote {
	return noted[rolloutNote](profile, rebootv1.RolloutAnnotation)
}

func jobOf(pod *corev1.Pod) jobNote { return noted[jobNote](pod, rebootv1.ProfileJobAnnotation) }

// holds reports whether the host has, or may have, something of a profile.
func (n hostNote) holds(profile string) bool {
	return has(n.Applied.Revisions, profile) || n.Update != nil && has(n.Update.Target.Revisions, profile)
}

// action does not take the product's word that an update needs less than one of the things that it changes.
func (n hostNote) action() rebootv1.HostAction {
	action := n.Wanted.Action
	for key, next := range n.Update.Target.Items {
		if last, had := n.Applied.Items[key]; !had || last.Value != next.Value {
			action = action.AtLeast(next.Action)
		}
	}
	for key, last := range n.Applied.Items {
		if _, stays := n.Update.Target.Items[key]; !stays {
			action = action.AtLeast(last.Action)
		}
	}
	return action
}

// servesProfile is true of the pods that update a host, and of those that look for drift.
func servesProfile(pod *corev1.Pod) bool {
	kind := pod.Labels[rebootv1.HostPodLabel]
	return pod.Namespace == rebootv1.HostNamespace && (kind == rebootv1.HostPodProfile || kind == rebootv1.HostPodDrift)
}

func applies(pod *corev1.Pod) bool { return servesProfile(pod) && jobOf(pod).Job == "apply" }

// profilesOf returns the profiles that select the Machine.
func (m moment) profilesOf(machine *clusterv1.Machine) []*rebootv1.HostProfile {
	return slices.DeleteFunc(m.profiles.all(m), func(p *rebootv1.HostProfile) bool {
		return !selects(p.Spec.ClusterSelector, m.clusterLabels()) || !selects(p.Spec.MachineSelector, machine.Labels)
	})
}

// evictingTaints lists the Node's NoExecute taints that it says are a profile's.
func evictingTaints(node *corev1.Node) []string {
	var found []string
	for _, taint := range node.Spec.Taints {
		if taint.Effect == corev1.TaintEffectNoExecute &&
			strings.Contains(node.Annotations[rebootv1.ProfileMarksAnnotation], `"taint:`+taint.Key+`:NoExecute"`) {
			found = append(found, taint.ToString())
		}
	}
	return found
}

// updatedWithNoBoot reports whether a record is a profile's, and never went as far as a reboot.
func (j *judge) updatedWithNoBoot(record *rebootv1.MachineReboot) bool {
	return record.Labels[rebootv1.TriggerLabel] == rebootv1.TriggerHostProfile &&
		!slices.ContainsFunc(j.versionsOf(record), func(v version[*rebootv1.MachineReboot]) bool {
			return v.object.Phase() == rebootv1.PhaseRebooting
		})
}
