package checker

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// kuredLock has the fields of both shapes that kured writes.
type kuredLock struct {
	NodeID    string
	Created   time.Time
	TTL       time.Duration
	MaxOwners int
	Locks     []kuredLock
}

// kuredHolders names those of the locks of every kured that has pods. A lock that cannot be read gives "".
// The checker knows kured only by its image, and its flags only as --flag=value.
func (m moment) kuredHolders() []string {
	var holders []string
	for _, ds := range m.daemonSets.all(m) {
		for _, container := range ds.Spec.Template.Spec.Containers {
			if strings.Contains(container.Image, "/kured:") && ds.Status.DesiredNumberScheduled > 0 {
				carrier := m.daemonSets.at(m, flagOf(container, "ds-namespace", "kube-system")+"/"+flagOf(container, "ds-name", "kured"))
				holders = append(holders, m.holdersOn(carrier, flagOf(container, "lock-annotation", "weave.works/kured-node-lock"))...)
			}
		}
	}
	return holders
}

func flagOf(container corev1.Container, name, value string) string {
	for _, arg := range slices.Concat(container.Command, container.Args) {
		if given, is := strings.CutPrefix(arg, "--"+name+"="); is {
			value = given
		}
	}
	return value
}

func (m moment) holdersOn(carrier *appsv1.DaemonSet, annotation string) []string {
	if carrier == nil || !has(carrier.Annotations, annotation) {
		return nil
	}
	var lock kuredLock
	if json.Unmarshal([]byte(carrier.Annotations[annotation]), &lock) != nil {
		return []string{""}
	}
	if lock.MaxOwners == 0 {
		lock.Locks = []kuredLock{lock}
	}
	var holders []string
	for _, each := range lock.Locks {
		if each.TTL <= 0 || m.time.Sub(each.Created) < each.TTL {
			holders = append(holders, each.NodeID)
		}
	}
	return holders
}

// withKured reports whether a Machine held kured's lock throughout.
func (j *judge) withKured(s stamp, machine *clusterv1.Machine) bool {
	node := machine.Status.NodeRef.Name
	return node != "" && !sometime(j.around(s), func(m moment) bool { return !slices.Contains(m.kuredHolders(), node) })
}

func (j *judge) takenFromKured(s stamp, machine *clusterv1.Machine) string {
	if j.withKured(s, machine) {
		return "although it held kured's lock"
	}
	return ""
}

// lockedByStranger objects while kured's lock could be for any node.
func (j *judge) lockedByStranger(s stamp) string {
	return throughout(j.around(s), func(m moment) string {
		for _, holder := range m.kuredHolders() {
			if !slices.ContainsFunc(m.clusterMachines(), func(machine *clusterv1.Machine) bool { return holder != "" && machine.Status.NodeRef.Name == holder }) {
				return "while kured's lock was held for no Machine"
			}
		}
		return ""
	})
}
