package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// tracer tells the story of a world, if anybody is to read it.
type tracer struct {
	traced bool
	// actor is the manager whose write is landing.
	actor string
	told  map[string]string
}

func (w *world) log(actor, what string) {
	if w.traced {
		w.trace = append(w.trace, fmt.Sprintf("%s  %-11s  %s", w.wallClock().Format("Mon 15:04:05.000"), actor, what))
	}
}

// logChange passes over changes that leave the words the same.
func (w *world) logChange(changed metav1.Object) {
	if !w.traced {
		return
	}
	subject, words := w.describe(changed)
	if w.told == nil {
		w.told = map[string]string{}
	}
	if w.told[subject] != words {
		w.told[subject] = words
		w.log(w.actor, subject+": "+words)
	}
}

func (w *world) describe(changed metav1.Object) (subject, words string) {
	name := changed.GetName()
	var exists bool
	var all []string
	say := func(so bool, word string) {
		if so {
			all = append(all, word)
		}
	}
	switch o := changed.(type) {
	case *clusterv1.Machine:
		subject, exists = "Machine "+name, w.api.machines.get(name) != nil
		say(isAvailable(o), "Available")
		say(!o.Status.NodeRef.IsDefined(), "no Node")
		say(hasSlot(o), "slot for "+o.Annotations[rebootv1.GrantedToAnnotation])
		say(isShielded(o), "shielded")
		say(isCondemned(o), "marked by the health check")
	case *corev1.Node:
		subject, exists = "Node "+name, w.api.nodes.get(name) != nil
		say(true, o.Status.NodeInfo.BootID)
		say(!isReady(o), "not Ready")
		say(o.Spec.Unschedulable, "cordoned by "+cmp.Or(o.Annotations[rebootv1.CordonedByAnnotation], "someone else"))
	case *corev1.Pod:
		subject, exists = "Pod for "+stored.OrderOf(o).Reboot, w.api.pods.get(name) != nil
		say(true, strings.Join(o.Spec.Containers[0].Args, " "))
	case *rebootv1.MachineReboot:
		subject, exists = "MachineReboot "+name, w.api.records.get(name) != nil
		progress, _ := stored.ProgressOf(o)
		say(true, string(o.Phase()))
		say(o.Spec.Cancel, "cancelled")
		say(progress.Attempt.Undo != "", "undoing")
		say(progress.Attempt.Withdrawn != "", progress.Attempt.Withdrawn)
		say(progress.Cause.Message != "", progress.Cause.Message)
	case *rebootv1.RollingReboot:
		subject, exists = "RollingReboot "+name, true
		say(true, string(o.Phase()))
	default:
		return "", ""
	}
	say(changed.GetDeletionTimestamp() != nil, "being deleted")
	if !exists {
		return subject, "gone"
	}
	return subject, cmp.Or(strings.Join(slices.Compact(all), ", "), "not Available")
}
