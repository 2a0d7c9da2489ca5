// Package notify tells people of reboots, through Slack, Teams or a webhook. Nothing in it makes a caller wait.
package notify

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// The reasons of a notice that are no condition's.
const (
	undoneReason  = "Undone"
	deletedReason = "Deleted"
)

// Notice is one thing to tell.
type Notice struct {
	Event              rebootv1.NotificationEvent
	At                 time.Time
	Namespace, Cluster string
	// Machine and Reboot are empty for Blocked, which may be about many. An update with no record has no Reboot.
	Machine, Reboot string
	Reason          string
	// Text is one line that stands by itself. It may quote what people or nodes wrote.
	Text string
}

// Wants reports whether a receiver is to be told of an event.
func Wants(receiver rebootv1.Notification, event rebootv1.NotificationEvent) bool {
	return len(receiver.Events) == 0 || slices.Contains(receiver.Events, event)
}

// OfChange returns what there is to tell of a change to a record. A record that has been removed is nil. Only
// the record that holds the slot is told of, so several requests for one boot give one notice.
func OfChange(before, after *rebootv1.MachineReboot, now time.Time) (Notice, bool) {
	record := cmp.Or(after, before)
	progress, _ := stored.ProgressOf(record)
	was, is := before.Phase(), record.Phase()
	n := Notice{
		At: now, Namespace: record.Namespace, Cluster: record.Labels[clusterv1.ClusterNameLabel],
		Machine: record.Spec.MachineName, Reboot: record.Name, Event: rebootv1.NotifyFinished, Reason: string(is),
	}
	var what string
	work, why := reboot, progress.Cause.Message
	updateFailed := progress.Cause.Reason == rebootv1.UpdateFailedReason
	// An undo clears the attempt.
	if inPlace(before) || inPlace(record) {
		work = update
	}
	switch {
	case is == rebootv1.PhaseCancelled && was != is && was != rebootv1.PhaseFailed && updateFailed:
		n.Event, n.Reason, work, what = rebootv1.NotifyFailed, rebootv1.UpdateFailedReason, update, "has failed"
	case is == rebootv1.PhaseFailed && was != is:
		n.Event, what = rebootv1.NotifyFailed, "has failed"
	case !was.UnderWay() && is.UnderWay():
		n.Event, n.Reason, what, why = rebootv1.NotifyStarted, string(rebootv1.NotifyStarted), "has started", record.Spec.Reason
	case !was.UnderWay():
		return Notice{}, false
	case after == nil:
		n.Reason, what, why = deletedReason, "has ended", "its record was deleted"
	case is == rebootv1.PhaseSucceeded:
		n.Reason, what = cmp.Or(progress.Cause.Reason, n.Reason), "has succeeded"
	case is == rebootv1.PhaseCancelled:
		what = "was cancelled"
	case is == rebootv1.PhasePending:
		n.Reason, what = undoneReason, "was undone and waits again"
	default:
		return Notice{}, false
	}
	n.Text = prose.Because(fmt.Sprintf("%s/%s: the %s of %s %s", n.Namespace, n.Cluster, work, n.Machine, what), why)
	return n, true
}
