package simulation

import (
	"cmp"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// These are as in the MachineReboot controller, whose reads this file does in the same order.
const (
	stepsPerReconcile = 30
	stepTimeout       = 30 * time.Second
)

// scope is the facts for one step. Its Record is nil if the record is gone.
type scope struct {
	*worker
	lifecycle.Facts
	pod   *corev1.Pod
	peers []string
}

func (k *worker) carryOut() (time.Time, error) {
	hint := k.cache.records.get(k.key)
	if hint == nil {
		return time.Time{}, nil
	}
	if wakeAt, idle, err := k.glance(hint); idle {
		return wakeAt, err
	}
	for range stepsPerReconcile {
		k.giveUp = k.elapsed + stepTimeout
		s, err := k.gather(hint, true)
		if err != nil || s.Record == nil {
			return time.Time{}, err
		}
		if s.Record.ResourceVersion == hint.ResourceVersion {
			if wakeAt, done, err := s.takeSteps(); !errors.Is(err, errLostRace) && (done || err != nil) {
				return wakeAt, err
			}
		}
		hint = s.Record
	}
	return time.Time{}, errLostRace
}

// glance reports whether the caches say that there is nothing to do.
func (k *worker) glance(record *rebootv1.MachineReboot) (wakeAt time.Time, idle bool, err error) {
	s, _ := k.gather(record, false) // A cache always answers.
	step, underWay := lifecycle.Next(s.Facts), record.Phase().UnderWay()
	if step.Action != lifecycle.Wait || (underWay && s.Unreachable != "") {
		return time.Time{}, false, nil
	}
	switch status := s.statusToShow(step); {
	case status != nil && underWay:
		return time.Time{}, false, nil
	case status != nil:
		err = k.patchRecordStatus(record, *status)
	}
	return step.WakeAt, !errors.Is(err, errLostRace), err
}

// gather reads the record last, as lifecycle.Facts asks.
func (k *worker) gather(hint *rebootv1.MachineReboot, live bool) (*scope, error) {
	k.look()
	from, together := &k.api, k.together
	if !live {
		from, together = &k.cache, fromCache
	}
	s, o := &scope{worker: k}, admission.Objects{ProfilesOff: true}
	err := together(func() { s.Machine = from.machines.get(hint.Spec.MachineName) }, func() { s.Cluster = from.clusters.get(clusterName) })
	reads := append(readsOfRules(from, &o),
		func() { s.Node = from.nodes.get(s.nodeName(hint)) },
		func() { s.pod = from.pods.get(lifecycle.PodName(hint.Name, hint.Spec.MachineName)) })
	if s.Machine != nil && health.InControlPlane(s.Machine) {
		reads = append(reads, func() { o.Machines = controlPlaneIn(from) })
	}
	err = cmp.Or(err, together(reads...))
	if o.Cluster = s.Cluster; s.Machine != nil {
		o.Machines = admission.Overlay(o.Machines, *s.Machine)
	}
	for i := range o.Machines {
		machine, node := &o.Machines[i], s.Node
		if machine.Name != hint.Spec.MachineName {
			s.peers = append(s.peers, machine.Status.NodeRef.Name)
			err = cmp.Or(err, together(func() { node = from.nodes.get(machine.Status.NodeRef.Name) }))
		}
		if node != nil {
			o.Nodes = append(o.Nodes, *node)
		}
	}
	if o.AllNodes = !k.unreachable(); !o.AllNodes {
		s.Unreachable, s.Node, s.pod, o.Nodes = errUnreachable.Error(), nil, nil, nil
	}
	if s.pod != nil {
		s.Delivery = hostpod.Delivery(s.pod)
	}

	err = cmp.Or(err, together(func() { s.Record = from.records.get(hint.Name) }))
	if err != nil || s.Record == nil || s.Record.UID != hint.UID {
		return &scope{}, err
	}
	s.Now = k.now()
	s.Clearance = admission.Recheck(o, s.Record, s.Now)
	return s, nil
}

func fromCache(reads ...func()) error {
	for _, read := range reads {
		read()
	}
	return nil
}

func controlPlaneIn(from *store) (found []clusterv1.Machine) {
	for i := range from.machines.items {
		if machine := &from.machines.items[i]; health.InControlPlane(machine) {
			found = append(found, *machine)
		}
	}
	return found
}

func (s *scope) nodeName(hint *rebootv1.MachineReboot) string {
	if s.Machine != nil && s.Machine.Status.NodeRef.IsDefined() {
		return s.Machine.Status.NodeRef.Name
	}
	progress, _ := stored.ProgressOf(hint)
	return progress.Attempt.NodeName
}

// takeSteps takes those that one live look allows, and reports whether there is nothing more to do for now.
func (s *scope) takeSteps() (wakeAt time.Time, done bool, err error) {
	for goOn := true; goOn; {
		step := lifecycle.Next(s.Facts)
		for s.answer(step) {
			step = lifecycle.Next(s.Facts)
		}
		before := s.Facts
		if step.Action != lifecycle.Wait {
			err = s.act(&step)
		}
		if status := s.statusToShow(step); err == nil && status != nil {
			err = s.patchRecordStatus(s.Record, *status)
		}
		if err != nil || step.Action == lifecycle.Wait {
			return step.WakeAt, true, err
		}
		s.Facts, goOn = before.After(step, s.now())
	}
	return time.Time{}, false, nil
}

// statusToShow is nil if the record shows what the step says, or that is held back.
func (s *scope) statusToShow(step lifecycle.Step) *rebootv1.MachineRebootStatus {
	status := report.Changed(s.Record, step.Status)
	if step.Action == lifecycle.Wait && report.Passing(s.Record, status) && s.held(s.Record) {
		return nil
	}
	return status
}
