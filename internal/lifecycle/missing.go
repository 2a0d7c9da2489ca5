package lifecycle

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Orphan is a Machine that, itself or on its Node, has the marks of a record which seems to be gone.
type Orphan struct {
	admission.Verdict
	// Record is the name in the marks.
	Record string
}

// Unrecorded is a trigger that seems to need a record.
type Unrecorded struct {
	*admission.Request
	// namesake has the name that the record would have. It may be nil.
	namesake *rebootv1.MachineReboot
}

// Missing finds the records that cached objects lack. Each finding must be checked again on live ones.
func Missing(objects admission.Objects, decision admission.Decision) (orphans []Orphan, triggers []Unrecorded) {
	records := make(map[string]*rebootv1.MachineReboot, len(objects.Reboots))
	for i := range objects.Reboots {
		records[objects.Reboots[i].Name] = &objects.Reboots[i]
	}
	orphaned := map[string]bool{}
	for _, v := range decision.Verdicts {
		if name := markedBy(v.Machine, v.Node); name != "" && records[name] == nil && admission.Paused(objects.Cluster, v.Machine) == "" {
			orphans, orphaned[v.Machine.Name] = append(orphans, Orphan{Verdict: v, Record: name}), true
		}
	}
	for _, r := range decision.Requests {
		if r.Recordable() && !orphaned[r.Machine.Name] && admission.Paused(objects.Cluster, r.Machine) == "" {
			triggers = append(triggers, Unrecorded{Request: r, namesake: records[TriggerRecordName(r.Machine.Name, r.Origin)]})
		}
	}
	return orphans, triggers
}

func markedBy(machine *clusterv1.Machine, node *corev1.Node) string {
	return cmp.Or(marks.Grantee(machine), marks.MarkedBy(node))
}

// Recording is the writes for one trigger, in their order. Any may be nil.
type Recording struct {
	// Machine has got back the note of an answer that it had lost. The write is locked.
	Machine *clusterv1.Machine
	// Delete is a finished record whose name Create needs.
	Delete, Create *rebootv1.MachineReboot
}

// Recheck asks again whether the trigger is due, of a Machine and a Node that were read live, and may be nil. A record
// finishes only after its Machine has noted the answer, so no stale cache can ask for a second reboot.
func (u Unrecorded) Recheck(cluster *clusterv1.Cluster, machine *clusterv1.Machine, node *corev1.Node, now time.Time) Recording {
	if node == nil || !u.StillAsks(machine, node, now) {
		return Recording{}
	}
	if u.namesake != nil {
		if !u.namesake.Phase().Finished() {
			return Recording{}
		}
		if answer, answered := AnswerOf(u.namesake); answered {
			noted := machine.DeepCopy()
			if stored.AdvanceLastBoot(noted, answer); !u.StillAsks(noted, node, now) {
				return Recording{Machine: noted}
			}
		}
		// The trigger went, which cancelled this record, and is back. Or it wants a replacement, and got a reboot.
	}
	return Recording{Delete: u.namesake, Create: NewTriggerRecord(cluster, u.Request, stored.BootOf(machine, node))}
}

// StandIn returns the record that clears the marks, or nil if they have gone. The Machine, its Node and the record's
// pod may be nil. They must be read live, and after the record was found gone, since one that ends well removes its
// marks first.
func (o Orphan) StandIn(cluster *clusterv1.Cluster, machine *clusterv1.Machine, node *corev1.Node, pod *corev1.Pod, now time.Time) *rebootv1.MachineReboot {
	if machine == nil || markedBy(machine, node) != o.Record {
		return nil
	}
	// If neither an order nor a Node can tell the boot, the webhook fills in the Machine's.
	bootID := stored.BootOf(machine, node)
	switch {
	case pod != nil:
		bootID = stored.OrderOf(pod).BootID
	case marks.AnnouncedBy(node) == o.Record:
		bootID = stored.OrderOf(node).BootID
	}
	return NewStandIn(cluster, o.Record, machine.Name, bootID, o.Origins, now)
}

// Stray is a reboot pod whose record seems to be gone, as when its creation landed late. No record will delete it.
type Stray struct {
	Pod     *corev1.Pod
	Machine *clusterv1.Machine
	Record  string
}

// StrayOf judges a reboot pod on cached objects. One whose Machine is gone goes with its Node.
func StrayOf(objects admission.Objects, pod *corev1.Pod) (Stray, bool) {
	stray := Stray{Pod: pod, Record: stored.OrderOf(pod).Reboot}
	for i := range objects.Reboots {
		if objects.Reboots[i].Name == stray.Record {
			return stray, false
		}
	}
	for i := range objects.Machines {
		if machine := &objects.Machines[i]; pod.Name == PodName(stray.Record, machine.Name) {
			stray.Machine = machine
			return stray, admission.Paused(objects.Cluster, machine) == ""
		}
	}
	return stray, false
}

// Unwanted takes objects that were read as for Orphan.StandIn. If they have the record's marks, its stand-in needs
// the pod to know of the order.
func (s Stray) Unwanted(machine *clusterv1.Machine, node *corev1.Node) bool {
	return machine != nil && marks.Grantee(machine) != s.Record && marks.MarkedBy(node) != s.Record
}
