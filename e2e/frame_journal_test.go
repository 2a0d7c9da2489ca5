package e2e_test

import (
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

// journal has every change of phase in a namespace, in order, so that a spec can ask about what polling would miss.
type journal struct {
	mutex   sync.Mutex
	entries []entry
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
	// Version 0 spares the server from waiting for its cache to catch up with writes to other kinds.
	changes, err := l.Management.Client.Watch(ctx, &rebootv1.MachineRebootList{},
		&client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(changes.Stop)

	j := &journal{}
	go j.follow(changes)
	return j
}

func (j *journal) follow(changes watch.Interface) {
	last := map[string]rebootv1.Phase{}
	for change := range changes.ResultChan() {
		record, isRecord := change.Object.(*rebootv1.MachineReboot)
		if !isRecord {
			continue
		}
		e := entry{at: time.Now(), record: record.Name, machine: record.Spec.MachineName, phase: record.Phase()}
		if change.Type == watch.Deleted {
			e.phase = ""
		}
		if last[e.record] != e.phase {
			last[e.record] = e.phase
			j.mutex.Lock()
			j.entries = append(j.entries, e)
			j.mutex.Unlock()
		}
	}
}

func (j *journal) all() []entry {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return slices.Clone(j.entries)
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
