package converge_test

import (
	"slices"
	"time"

	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/grant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// converge plays the profiler.
func (w *world) converge(v admission.Verdict) bool {
	h := w.host(v.Machine.Name)
	var selected []*profile.Resolved
	for i := range w.profiles {
		if p, _ := profile.Compile(&w.profiles[i]); p.DeletionTimestamp.IsZero() && p.Selects(w.cluster, v.Machine) {
			selected = append(selected, p.Resolve(nil))
		}
	}
	desired, trouble := profile.Merge(selected)
	f := converge.Facts{Finding: v.ProfileFinding(), Desired: desired.Manifest, Bundle: desired.Bundle, Trouble: trouble, Pod: h.pod, Failed: v.Phase == rebootv1.PhaseFailed}
	if h.pod.Stalled(w.now) && h.order == nil {
		f.Pod = new(*h.pod)
		f.Pod.NoOrder = true
	}
	switch step := converge.Next(f); step.Action {
	case converge.Wait:
		w.wake(step.At)
		return false
	case converge.WriteMachine:
		w.Expect(step.Machine.Annotations).NotTo(Equal(h.machine.Annotations), "a write changes something")
		h.machine = step.Machine
	case converge.WriteNode:
		if w.nodeRefusal != "" {
			h.machine = converge.NodeRefused(f, w.nodeRefusal, true)
			break
		}
		h.node = step.Node
	case converge.WriteProfile:
		*w.profile(step.Profile.Name) = *step.Profile
	case converge.DeletePod:
		h.pod, h.order = nil, nil
	case converge.CreatePod:
		return w.createPod(h, f, step)
	case converge.Supply:
		w.checkSend(h, v)
		w.Expect(step.Order).To(Equal(&h.orders[len(h.orders)-1]), "the order is the one that was lost")
		h.order = step.Order
	case converge.Send:
		w.checkSend(h, v)
		h.machine, f.Machine = step.Machine, step.Machine
		if crashed := w.crashAtSend; step.Order != nil {
			if w.crashAtSend = false; !crashed {
				w.createPod(h, f, step)
			}
		}
	}
	return true
}

func (w *world) createPod(h *host, f converge.Facts, step converge.Step) bool {
	w.Expect(h.pod).To(BeNil(), "a Machine has one pod")
	if w.refusal != "" {
		before := h.state()
		h.machine = converge.Refused(f, step.Job, w.refusal)
		w.wake(w.now.Add(time.Minute))
		return before.Update == nil || before.Update.Trouble != w.refusal
	}
	if h.pod, h.order = (&converge.Pod{ProfileJob: step.Job}), step.Order; step.Order != nil {
		w.Expect(h.orders).NotTo(ContainElement(HaveField("ID", step.Order.ID)), "no order is sent twice")
		if h.orders = append(h.orders, *step.Order); w.crashAtSecret {
			h.order, w.crashAtSecret = nil, false
		}
	}
	return true
}

// admit plays the requester and the admitter.
func (w *world) admit(r *admission.Request) bool {
	h := w.host(r.Machine.Name)
	if r.Record == nil {
		record := lifecycle.NewTriggerRecord(w.cluster, r, h.node.Status.NodeInfo.BootID)
		w.records = append(slices.DeleteFunc(w.records, func(old rebootv1.MachineReboot) bool { return old.Name == record.Name }), *record)
		return true
	}
	answer := grant.AnswerTo(r, w.now, time.Second)
	if answer.Record != nil {
		w.records[slices.IndexFunc(w.records, func(o rebootv1.MachineReboot) bool { return o.Name == r.Record.Name })] = *answer.Record
	}
	if answer.Machine != nil {
		h.machine = answer.Machine
	}
	return answer.Writes()
}

// carryOut plays the controller of one record.
func (w *world) carryOut(objects admission.Objects, i int) bool {
	record := &w.records[i]
	h := w.host(record.Spec.MachineName)
	if record.Phase().Finished() && marks.Grantee(h.machine) != record.Name {
		return false
	}
	f := lifecycle.Facts{
		Now: w.now, Record: record.DeepCopy(), Cluster: w.cluster, Machine: h.machine.DeepCopy(), Node: h.node.DeepCopy(),
		Clearance: admission.Recheck(objects, record, w.now), Answers: lifecycle.Answers{MethodCheck: &lifecycle.Finding{}, Baseline: &lifecycle.Survey{}},
	}
	if h.rebootPod != nil && h.rebootPod.Order.Reboot == record.Name {
		f.Delivery = h.rebootPod
	}
	step := lifecycle.Next(f)
	if step.Action == lifecycle.Evict || step.Action == lifecycle.InspectDrain {
		if h.occupied && h.node.Spec.Unschedulable {
			h.occupied, h.drains = false, h.drains+1
		}
		f.Remaining = &lifecycle.Finding{}
		step = lifecycle.Next(f)
	}
	switch step.Action {
	case lifecycle.Wait:
		if w.wake(step.WakeAt); step.Status.Reason != "" {
			record.Status = report.Record(record, step.Status)
		}
		return false
	case lifecycle.WriteRecord:
		*record = *step.Record
	case lifecycle.WriteMachine:
		h.machine = step.Machine
	case lifecycle.WriteNode:
		h.node = step.Node
	case lifecycle.WriteCluster:
		w.cluster = step.Cluster
	case lifecycle.Issue:
		w.Expect(stored.OriginOf(record).Kind != rebootv1.TriggerHostProfile || h.staged != nil || h.bootID() != record.Spec.BootID).
			To(BeTrue(), "a profile reboots a node only for what it has staged")
		*record, h.rebootPod = *step.Record, &lifecycle.Delivery{Order: step.Order}
	case lifecycle.Retract:
		h.rebootPod = nil
	default:
		w.Expect(step.Action).To(BeEmpty(), "the world does not know this action")
	}
	return true
}

// checkSend holds an update's point of no return to the promises.
func (w *world) checkSend(h *host, v admission.Verdict) {
	wanted := h.state().Wanted
	w.Expect(h.machine.Annotations).NotTo(HaveKey(rebootv1.HoldAnnotation), "nothing is sent under a hold")
	for name, revision := range wanted.Changed {
		_, stopped := converge.Stopped(w.profile(name), revision, w.now)
		w.Expect(stopped).To(BeFalse(), "a revision that has failed goes nowhere")
	}
	if wanted.Action == rebootv1.HostNone {
		return
	}
	w.Expect(v.Phase.UnderWay() && marks.Shielded(h.machine)).To(BeTrue(), "a disruption holds a slot, and is shielded")
	w.Expect(w.now.Hour()).To(BeElementOf(10, 11), "a disruption falls in the window")
	if wanted.Action != rebootv1.HostRestart {
		w.Expect(h.node.Spec.Unschedulable && !h.occupied).To(BeTrue(), "the node is drained first")
	}
}

func (w *world) checkPromises() {
	granted, applying := 0, 0
	for _, h := range w.hosts {
		if marks.Granted(h.machine) {
			granted++
		}
		if h.pod != nil && h.pod.Job == hostspec.Apply && !h.pod.Ended {
			applying++
		}
		if state := h.state(); state.Update != nil && state.Update.Step == stored.UpdateSent && state.Wanted.Action != rebootv1.HostNone {
			w.Expect(marks.Granted(h.machine)).To(BeTrue(), "a host that may be changing keeps its slot")
		}
	}
	w.Expect(granted).To(BeNumerically("<=", 1), "the budget holds")
	w.mostAtOnce = max(w.mostAtOnce, applying)
}

func (w *world) expectNoTrace() {
	for _, h := range w.hosts {
		w.Expect(marks.Granted(h.machine) || !marks.Unshielded(h.machine) || h.node.Spec.Unschedulable).To(BeFalse(), "%s is still marked: %s", h.machine.Name, h.says())
		w.Expect(h.pod).To(BeNil())
		w.Expect(h.staged).To(BeNil())
	}
	for i := range w.profiles {
		w.Expect(stored.RolloutOf(&w.profiles[i])).To(HaveField("Turn", ""))
	}
}
