package simulation

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// longestFlight is the API server's own timeout: no request lands later.
const longestFlight = time.Minute

var (
	errGone        = errors.New("the manager is gone")
	errTimeout     = errors.New("the request timed out")
	errUnreachable = errors.New("the connection was refused")
)

type server bool

const management, workload server = false, true

// fate is what becomes of a write.
type fate string

const (
	landed      fate = ""
	lost        fate = "a write is lost"
	unanswered  fate = "a write lands and reports an error"
	repeated    fate = "a write lands, and again later"
	late        fate = "a write reports an error and lands later"
	slow        fate = "a write is slow"
	lastOfCrash fate = "the manager crashes once a write is sent"
)

// mishap is a fate that awaits the next write.
type mishap struct {
	fate  fate
	lasts time.Duration
}

// look begins a look at the world. What follows may rest only on what has been so since.
func (k *worker) look() {
	k.basis = basis{since: k.version, nodesSince: k.version}
}

func (k *worker) now() time.Time {
	k.basis.decided = k.clock()
	return k.basis.decided
}

// notAfter ends the worker's context at a time by its clock, unless that is zero, until the result is called.
func (k *worker) notAfter(limit time.Time) (lift func()) {
	before := k.giveUp
	if !limit.IsZero() {
		k.giveUp = min(before, k.elapsed+limit.Sub(k.clock()))
	}
	return func() { k.giveUp = before }
}

func (k *worker) pause(d time.Duration) {
	if !k.sleep(k.thread, d) {
		k.dead = true
	}
}

// send reports why no request can leave. A manager that is frozen stops here, with all that it has read and decided.
func (k *worker) send(to server) error {
	for !k.dead && k.frozenUntil > k.elapsed {
		k.pause(k.frozenUntil - k.elapsed)
	}
	switch {
	case k.dead:
		return errGone
	case k.elapsed >= k.giveUp:
		return errTimeout
	case to == workload && k.unreachable():
		return errUnreachable
	}
	k.basis.sent = k.clock()
	return nil
}

// read makes one live read: world.api may be read right after it.
func (k *worker) read(from server) error {
	err := k.send(from)
	if err == nil {
		k.pause(k.dice.mostly(k.Latency))
	}
	if k.dead {
		return errGone
	}
	return err
}

// together makes live reads side by side, so that they arrive in any order.
func (k *worker) together(reads ...func()) error {
	k.dice.Shuffle(len(reads), func(i, j int) { reads[i], reads[j] = reads[j], reads[i] })
	for _, read := range reads {
		if err := k.read(management); err != nil {
			return err
		}
		read()
	}
	return nil
}

// write sends one request, which land carries out on the API server: never, once or twice, and perhaps much later.
func (k *worker) write(to server, land func(basis) error) error {
	if err := k.send(to); err != nil {
		return err
	}
	sent, m := k.basis, k.nextWrite()
	flight := min(m.lasts, longestFlight)
	arrive := func() error {
		k.actor = k.name
		defer func() { k.actor = "" }()
		return land(sent)
	}
	arriveLater := func() {
		k.inFlight++
		k.after(flight, func() { k.inFlight--; _ = arrive() }) // Nobody is left to hear the answer.
	}
	switch m.fate {
	case lastOfCrash:
		k.crash(m.lasts)
	case slow:
		k.pause(flight)
	default:
	}
	if k.pause(k.dice.mostly(k.Latency)); k.ended {
		return errGone
	}
	switch m.fate {
	case lost:
		return errTimeout
	case late:
		arriveLater()
		return errTimeout
	case repeated:
		arriveLater()
	default:
	}
	err := arrive()
	if errors.Is(err, errLostRace) {
		k.counts["writes that lost a race"]++
	}
	if m.fate == unanswered {
		return errTimeout
	}
	return err
}

// patch is a write locked on what was read. Merge makes the object to store from the one that is stored.
func patch[T any, P object[T]](k *worker, to server, of kind[T, P], read P, merge func(basis, P) P) (P, error) {
	var written P
	err := k.write(to, func(b basis) error {
		old, err := of.current(k.world, read)
		if err == nil {
			written = of.put(k.world, merge(b, old))
		}
		return err
	})
	return written, err
}

func (k *worker) patchRecord(read, record *rebootv1.MachineReboot) (*rebootv1.MachineReboot, error) {
	return patch(k, management, records, read, func(b basis, old *rebootv1.MachineReboot) *rebootv1.MachineReboot {
		next := *record
		next.Status = old.Status
		k.oracle.recordWritten(b, old, &next)
		return &next
	})
}

func (k *worker) patchRecordStatus(read *rebootv1.MachineReboot, status rebootv1.MachineRebootStatus) error {
	_, err := patch(k, management, records, read, func(_ basis, old *rebootv1.MachineReboot) *rebootv1.MachineReboot {
		next := *old
		next.Status = status
		return &next
	})
	return k.shown(read, err)
}

func (k *worker) patchMachine(read, machine *clusterv1.Machine) (*clusterv1.Machine, error) {
	return patch(k, management, machines, read, func(b basis, old *clusterv1.Machine) *clusterv1.Machine {
		next := *machine
		if next.Status = old.Status; !slices.Equal(old.Spec.ReadinessGates, next.Spec.ReadinessGates) {
			next.Generation++
		}
		k.oracle.machineWritten(b, old, &next)
		return &next
	})
}

func (k *worker) patchMachineConditions(read *clusterv1.Machine, conditions []metav1.Condition) error {
	_, err := patch(k, management, machines, read, func(_ basis, old *clusterv1.Machine) *clusterv1.Machine {
		next := *old
		next.Status.Conditions = conditions
		return &next
	})
	return k.shown(read, err)
}

// held reports whether an object's status is to wait a moment for what comes next, and has the worker come back then.
func (k *worker) held(object metav1.Object) bool {
	now := midnight.Add(k.elapsed)
	until := k.holds.Until(object.GetUID(), now)
	if !until.IsZero() {
		k.retrying = true
		k.wakeLater(until.Sub(now))
	}
	return !until.IsZero()
}

func (k *worker) shown(object metav1.Object, err error) error {
	if err == nil {
		k.holds.Written(object.GetUID())
	}
	return err
}

func (k *worker) patchNode(read, node *corev1.Node) (*corev1.Node, error) {
	return patch(k, workload, nodes, read, func(b basis, old *corev1.Node) *corev1.Node {
		next := *node
		next.Status = old.Status
		k.oracle.nodeWritten(b, old, &next)
		return &next
	})
}

// create takes an object that is there already for success, as the controllers do.
func create[T any, P object[T]](k *worker, to server, of kind[T, P], object P) error {
	return k.write(to, func(basis) error {
		if of.in(&k.api).get(object.GetName()) == nil {
			of.put(k.world, object)
		}
		return nil
	})
}

// remove deletes the very object that was read.
func remove[T any, P object[T]](k *worker, to server, of kind[T, P], read P) error {
	return k.write(to, func(basis) error {
		if object := of.in(&k.api).get(read.GetName()); object != nil && object.GetUID() == read.GetUID() {
			of.delete(k.world, read.GetName())
		}
		return nil
	})
}

// delete leaves an object that has finalizers to their owners.
func (k kind[T, P]) delete(w *world, name string) {
	k.edit(w, name, func(object P) {
		if object.GetDeletionTimestamp() == nil {
			object.SetDeletionTimestamp(new(w.stamp()))
			object.SetGeneration(object.GetGeneration() + 1)
		}
	})
}
