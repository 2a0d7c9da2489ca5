package checker

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// powerCycle asks Metal3's operator to switch a host off and on. The operator removes it once the host is off.
const powerCycle = "reboot.metal3.io"

// followHosts watches the metadata of BareMetalHosts, from whenever their kind is installed.
func (c *Checker) followHosts(m source) {
	kind := schema.GroupVersionKind{Group: "metal3.io", Version: "v1alpha1", Kind: "BareMetalHost"}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	follow(c, m, &c.hosts, &metav1.PartialObjectMetadata{}, list, c.hostChanged)

	f := &c.feeds[len(c.feeds)-1]
	run := f.run
	f.optional, f.run = true, func(ctx context.Context) {
		if wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
			_, err := m.client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
			return err == nil, nil
		}) == nil {
			run(ctx)
		}
	}
}

// hostChanged takes a power cycle for ours if our order is beside it. When we take one back, both go together.
func (c *Checker) hostChanged(s stamp, before, after *metav1.PartialObjectMetadata) {
	if before == nil || after == nil || before.UID != after.UID || !has(after.Annotations, rebootv1.OrderAnnotation) {
		return
	}
	switch was, is := has(before.Annotations, powerCycle), has(after.Annotations, powerCycle); {
	case is && (!was || slipOn(before) != slipOn(after)):
		c.note(s, func() []Violation { return c.cycleAsked(s, before, after) })
	case was && !is:
		c.note(s, func() []Violation { return c.cycleDone(after) })
	}
}

// machineIn names the Machine whose record a host's order names, or else the host. It is not ours if it is
// another Cluster's.
func (h *history) machineIn(host *metav1.PartialObjectMetadata) (name string, ours bool) {
	record := h.records.last(slipOn(host).Reboot)
	if record == nil {
		return "BareMetalHost " + host.Name, true
	}
	return record.Spec.MachineName, h.everOurs(record.Spec.MachineName) != nil
}

func (j *judge) cycleAsked(s stamp, before, host *metav1.PartialObjectMetadata) []Violation {
	name, ours := j.machineIn(host)
	j.cycledByHand[host.UID] = j.wroteByHand(host) && slipOn(before) == slipOn(host)
	if !ours || j.cycledByHand[host.UID] {
		return nil
	}
	machine := j.everOurs(name)
	if machine == nil {
		return []Violation{{Promise: Once, Machine: name, Detail: "was told to reboot by an order that names no MachineReboot"}}
	}
	o := order{stamp: s, carrier: byMetal3, node: machine.Status.NodeRef.Name, bootID: slipOn(host).BootID, deadline: slipOn(host).Deadline}
	j.add(o)
	return j.ordered(o)
}

func (j *judge) cycleDone(host *metav1.PartialObjectMetadata) []Violation {
	name, ours := j.machineIn(host)
	if !ours || j.cycledByHand[host.UID] {
		return nil
	}
	served := slipOn(host).request
	if j.cycles[served]++; j.cycles[served] == 1 {
		return nil
	}
	return []Violation{{Promise: Once, Machine: name, Detail: fmt.Sprintf("was power-cycled %d times for MachineReboot %s", j.cycles[served], served.Reboot)}}
}

// cycledTooLate objects to a power cycle for a boot that has ended. Unlike a pod, Metal3 does not look first.
func (j *judge) cycledTooLate(o order) string {
	return throughout(j.around(o.stamp), func(m moment) string {
		if node := m.nodes.at(m, o.node); o.carrier == byMetal3 && node != nil && node.Status.NodeInfo.BootID != kernelBoot(o.bootID) {
			return fmt.Sprintf("through Metal3 for boot %q, which had already ended", o.bootID)
		}
		return ""
	})
}

// cycledWhileBooting objects to a power cycle for a node that was signalled and has gone silent: it may be on
// its way back.
func (j *judge) cycledWhileBooting(o order) string {
	if o.carrier != byMetal3 || !slices.ContainsFunc(j.signals, func(signal order) bool {
		return signal.node == o.node && signal.bootID == kernelBoot(o.bootID) && j.sameAttempt(signal.stamp, o, j.machineOn(o.node)) && signal.seen.Before(o.seen)
	}) || sometime(j.around(o.stamp), func(m moment) bool { return ready(m.nodes.at(m, o.node)) }) {
		return ""
	}
	return "through Metal3 while it was silent after a signal"
}

// cycleAhead objects if a power cycle that we asked for has yet to be carried out.
func (j *judge) cycleAhead(m moment, machine string) string {
	for _, host := range m.hosts.all(m) {
		if name, _ := m.machineIn(host); name == machine && has(host.Annotations, powerCycle) && !j.cycledByHand[host.UID] {
			return "while BareMetalHost " + host.Name + " still had " + powerCycle
		}
	}
	return ""
}

func leftOnHosts(now moment) []Violation {
	var found []Violation
	for _, host := range now.hosts.all(now) {
		name, ours := now.machineIn(host)
		if !ours || len(now.working(name)) > 0 {
			continue
		}
		f := findings{machine: name, act: "is not under way, but"}
		for _, mark := range ourMetadata(host, nil) {
			f.add(NoTrace, "its BareMetalHost has our "+mark)
		}
		found = append(found, f.list...)
	}
	return found
}
