package e2e_test

import (
	"context"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

// versionsOf returns a function that lists every version of the watched objects so far, for what polling would miss.
// After an outage of the API server it goes on from the versions of that moment.
func versionsOf[T client.Object](api client.WithWatch, list client.ObjectList, namespace string) func() []sighting[T] {
	GinkgoHelper()
	watching, stop := context.WithCancel(ctx)
	DeferCleanup(stop)
	open := func() (watch.Interface, error) {
		// Version 0 spares the server from waiting for its cache to catch up with writes to other kinds.
		return api.Watch(watching, list, &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	}
	var mutex sync.Mutex
	var seen []sighting[T]
	follow := func(changes watch.Interface) {
		defer changes.Stop()
		for change := range changes.ResultChan() {
			if object, ok := change.Object.(T); ok {
				mutex.Lock()
				seen = append(seen, sighting[T]{object, time.Now(), change.Type == watch.Deleted})
				mutex.Unlock()
			}
		}
	}
	first, err := open()
	Expect(err).NotTo(HaveOccurred())
	go func() {
		follow(first)
		wait.Until(func() {
			if changes, err := open(); err == nil {
				follow(changes)
			}
		}, 200*time.Millisecond, watching.Done())
	}()
	return func() []sighting[T] {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Clone(seen)
	}
}

type sighting[T client.Object] struct {
	object  T
	at      time.Time
	deleted bool
}

// machinesEver returns a function that names the Machines that have matched since this call, in order.
func (c *cluster) machinesEver(matches types.GomegaMatcher) func() []string {
	return namesEver(versionsOf[client.Object](c.management, &clusterv1.MachineList{}, c.Namespace), matches)
}

// nodesEver is machinesEver for Nodes.
func (c *cluster) nodesEver(matches types.GomegaMatcher) func() []string {
	return namesEver(versionsOf[client.Object](c.workload, &corev1.NodeList{}, ""), matches)
}

func namesEver(versions func() []sighting[client.Object], matches types.GomegaMatcher) func() []string {
	return func() (names []string) {
		for _, v := range versions() {
			matched, err := matches.Match(v.object)
			Expect(err).NotTo(HaveOccurred())
			if matched && !slices.Contains(names, v.object.GetName()) {
				names = append(names, v.object.GetName())
			}
		}
		return names
	}
}

// journal has every change of phase in a namespace, in order, so that a spec can ask about what polling would miss.
type journal struct {
	versions func() []sighting[*rebootv1.MachineReboot]
}

type entry struct {
	at              time.Time
	record, machine string
	// phase is empty once the record is deleted.
	phase rebootv1.Phase
}

// keepJournal follows the namespace until the end of the spec.
func keepJournal(l *lab.Lab, namespace string) *journal {
	GinkgoHelper()
	return &journal{versionsOf[*rebootv1.MachineReboot](l.Management.Client, &rebootv1.MachineRebootList{}, namespace)}
}

func (j *journal) all() (entries []entry) {
	last := map[string]rebootv1.Phase{}
	for _, v := range j.versions() {
		e := entry{at: v.at, record: v.object.Name, machine: v.object.Spec.MachineName, phase: v.object.Phase()}
		if v.deleted {
			e.phase = ""
		}
		if last[e.record] != e.phase {
			last[e.record] = e.phase
			entries = append(entries, e)
		}
	}
	return entries
}

// awaitSeen waits until the watch has delivered the phases of these records, which a poll may have read first.
func (j *journal) awaitSeen(records ...*rebootv1.MachineReboot) {
	GinkgoHelper()
	for _, record := range records {
		Eventually(j.phases).WithArguments(record).Should(ContainElement(record.Phase()), "the journal of "+record.Name)
	}
}

// phases lists those that the record has been in.
func (j *journal) phases(record *rebootv1.MachineReboot) []rebootv1.Phase {
	var phases []rebootv1.Phase
	for _, e := range j.all() {
		if e.record == record.Name && e.phase != "" {
			phases = append(phases, e.phase)
		}
	}
	return phases
}

// started names the Machine of each start. One that was undone and started again is there twice.
func (j *journal) started() []string {
	machines := []string{}
	for _, e := range j.all() {
		if e.phase == rebootv1.PhasePreparing {
			machines = append(machines, e.machine)
		}
	}
	return machines
}

// mostAtOnce is the most records that were ever between their start and their node's new boot. That the limit
// is kept is the checker's business; this shows that it is used.
func (j *journal) mostAtOnce() int {
	working, most := map[string]bool{}, 0
	for _, e := range j.all() {
		if e.phase.UnderWay() && e.phase != rebootv1.PhaseVerifying {
			working[e.record] = true
		} else {
			delete(working, e.record)
		}
		most = max(most, len(working))
	}
	return most
}

// reached is when the journal first saw the Machine in the phase, which is never before it was.
func (j *journal) reached(machine string, phase rebootv1.Phase) time.Time {
	GinkgoHelper()
	entries := j.all()
	i := slices.IndexFunc(entries, func(e entry) bool { return e.machine == machine && e.phase == phase })
	Expect(i).NotTo(Equal(-1), "%s has not been %s", machine, phase)
	return entries[i].at
}
