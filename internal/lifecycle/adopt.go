package lifecycle

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Enrol gives a record its Cluster, its place in the queue and the policies that cover it.
func Enrol(record *rebootv1.MachineReboot, cluster *clusterv1.Cluster, policies []string, now time.Time) {
	Attach(&record.ObjectMeta, cluster)
	progress, err := stored.ProgressOf(record)
	if err != nil {
		// Writing over it would forget the policies. Admission makes the request wait instead.
		return
	}
	if progress.QueuedAt.IsZero() {
		progress.QueuedAt = now.UTC()
	}
	progress.Remember(policies)
	progress.WriteTo(record)
}

// SetPhase labels a record, and gives it the finalizer unless the phase is finished.
func SetPhase(record *rebootv1.MachineReboot, phase rebootv1.Phase) {
	metav1.SetMetaDataLabel(&record.ObjectMeta, rebootv1.PhaseLabel, string(phase))
	setFinalizer(record, !phase.Finished())
}

// Attach labels a record with its Cluster, and makes that its owner. It also mends the UID, which a restore changes.
func Attach(record *metav1.ObjectMeta, cluster *clusterv1.Cluster) {
	metav1.SetMetaDataLabel(record, clusterv1.ClusterNameLabel, cluster.Name)
	owner := metav1.OwnerReference{APIVersion: clusterv1.GroupVersion.String(), Kind: clusterv1.ClusterKind, Name: cluster.Name, UID: cluster.UID}
	i := slices.IndexFunc(record.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == owner.Kind && o.Name == owner.Name })
	if i < 0 {
		record.OwnerReferences = append(record.OwnerReferences, owner)
	} else {
		record.OwnerReferences[i].UID = cluster.UID
	}
}

func setFinalizer(record *rebootv1.MachineReboot, wanted bool) {
	switch {
	case !wanted:
		record.Finalizers = slices.DeleteFunc(record.Finalizers, func(f string) bool { return f == rebootv1.Finalizer })
	case record.DeletionTimestamp.IsZero() && !slices.Contains(record.Finalizers, rebootv1.Finalizer):
		record.Finalizers = append(record.Finalizers, rebootv1.Finalizer)
	}
}

// adopt brings an unfinished record's metadata up to date.
func (r reboot) adopt() (Step, bool) {
	progress := r.progress
	lost := r.phase.UnderWay() && progress.Attempt.StartedAt.IsZero()
	if lost {
		progress = r.assumeAttempt()
	}
	if progress.KernelBefore == "" && r.phase == rebootv1.PhasePending && r.Node != nil && !r.rebooted() {
		progress.KernelBefore = prose.Text(r.Node.Status.NodeInfo.KernelVersion)
	}
	// Every step comes by here, so the progress is read and written again only if it lacks something.
	lacking := progress.KernelBefore != r.progress.KernelBefore || progress.QueuedAt.IsZero() ||
		slices.ContainsFunc(r.Clearance.Policies, func(name string) bool { return !slices.Contains(progress.Policies, name) })

	record := r.Record.DeepCopy()
	if lost || lacking {
		if _, damage := stored.ProgressOf(record); lost || damage == nil {
			progress.WriteTo(record)
		}
		Enrol(record, r.Cluster, r.Clearance.Policies, r.Now)
	}
	Attach(&record.ObjectMeta, r.Cluster)
	SetPhase(record, r.phase)
	same := sameMarks(&record.ObjectMeta, &r.Record.ObjectMeta) && slices.Equal(record.Finalizers, r.Record.Finalizers) &&
		slices.EqualFunc(record.OwnerReferences, r.Record.OwnerReferences, func(a, b metav1.OwnerReference) bool { return a.UID == b.UID })
	return Step{Action: WriteRecord, Record: record}, !same
}

// assumeAttempt stands in for progress that was lost, and assumes the worst: that it was issued just now.
func (r reboot) assumeAttempt() stored.Progress {
	now, progress := r.Now.UTC(), r.progress
	progress.Attempt = stored.Attempt{NodeName: r.Machine.Status.NodeRef.Name, StartedAt: now, DrainFrom: now, Hooked: true}
	if r.phase.Issued() {
		progress.Attempt.BootFrom, progress.Attempt.Deadline = now, now.Add(r.Clearance.Settings.SignalTimeout)
		progress.Attempt.Withdrawn = "its record of progress was lost"
	}
	return progress
}

// unrecordedOrder reports an order that the record knows nothing of, as after a restore from an older backup.
func (r reboot) unrecordedOrder() bool {
	return !r.phase.Issued() && r.Delivery != nil && r.Delivery.Order.BootID == r.Record.Spec.BootID && !r.rebooted()
}

// adoptOrder moves the record past the point of no return, since the order may have been acted on.
func (r reboot) adoptOrder() Step {
	now, attempt := r.Now.UTC(), &r.progress.Attempt
	attempt.NodeName = cmp.Or(attempt.NodeName, r.Machine.Status.NodeRef.Name)
	attempt.StartedAt, attempt.BootFrom, attempt.Deadline = now, now, r.Delivery.Order.Deadline
	attempt.Method = r.Delivery.Order.Method
	return r.save(rebootv1.PhaseRebooting).warn(string(rebootv1.PhaseRebooting), "Found an order to reboot that may have reached the node")
}
