package notify

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

const defaultBlockedAfter = time.Hour

var (
	// intended waits are what people have asked for. Failed has a notice of its own.
	intended = []string{
		rebootv1.OutsideWindowReason, rebootv1.FrozenReason, rebootv1.PausedReason, rebootv1.HeldReason, string(rebootv1.PhaseFailed),
	}
	// queueing waits are for a turn, and are no blockage while others take theirs.
	queueing = []string{rebootv1.BudgetExhaustedReason, rebootv1.ControlPlaneUnsafeReason, rebootv1.DrainBlockedReason}
)

// Stalls times how long the Machines of one Cluster stand still. The zero value has seen nothing yet.
type Stalls struct {
	waits map[string]stall
	// holders are the records that held slots at the last look.
	holders []string
	told    map[topic]bool
}

type stall struct {
	work, reason, message string
	since                 time.Time
}

// topic is what one notice is about. A Cluster of any size gives one for each receiver and reason.
type topic struct{ secret, reason string }

// ClusterState is what Stalls looks at.
type ClusterState struct {
	Cluster  *clusterv1.Cluster
	Machines []*clusterv1.Machine
	Reboots  []*rebootv1.MachineReboot
	Policies []*rules.Policy
}

// Look returns the notices that have become due. One is repeated only after its cause has gone and come back.
func (s *Stalls) Look(state ClusterState, now time.Time) []Letter {
	s.note(state, now)
	letters, overdue := map[topic]Letter{}, map[topic][]string{}
	for _, machine := range state.Machines {
		w, waits := s.waits[machine.Name]
		for _, policy := range state.Policies {
			if !waits || !policy.Selects(state.Cluster, machine) {
				continue
			}
			for _, receiver := range policy.Spec.Notifications {
				if Wants(receiver, rebootv1.NotifyBlocked) && now.Sub(w.since) >= blockedAfter(receiver) {
					about := topic{receiver.SecretRef.Name, w.reason}
					overdue[about] = append(overdue[about], machine.Name)
					letters[about] = Letter{Policy: policy.RebootPolicy, Secret: about.secret}
				}
			}
		}
	}

	var due []Letter
	told := map[topic]bool{}
	for about, letter := range letters {
		if told[about] = true; !s.told[about] {
			letter.Notice = s.notice(state.Cluster, overdue[about], now)
			due = append(due, letter)
		}
	}
	s.told = told
	return due
}

func (s *Stalls) notice(cluster *clusterv1.Cluster, machines []string, now time.Time) Notice {
	first := s.waits[slices.Min(machines)]
	work := first.work
	if slices.ContainsFunc(machines, func(name string) bool { return s.waits[name].work != work }) {
		work = reboot + " or " + update
	}
	return Notice{
		Event: rebootv1.NotifyBlocked, At: now, Namespace: cluster.Namespace, Cluster: cluster.Name, Reason: first.reason,
		Text: prose.Because(fmt.Sprintf("%s/%s: the %s of %s has been blocked since %s (%s)",
			cluster.Namespace, cluster.Name, work, prose.Names(machines), prose.Time(first.since), first.reason), first.message),
	}
}

func (s *Stalls) note(state ClusterState, now time.Time) {
	underWay := map[string]*rebootv1.MachineReboot{}
	for _, record := range state.Reboots {
		if record.Phase().UnderWay() {
			underWay[record.Name] = record
		}
	}
	holders := slices.Sorted(maps.Keys(underWay))
	moved := !slices.Equal(holders, s.holders)

	waits := map[string]stall{}
	for _, machine := range state.Machines {
		w := stallOf(machine, underWay[marks.Grantee(machine)])
		if w.reason == "" || slices.Contains(intended, w.reason) {
			continue
		}
		w.work = workOf(machine, underWay[marks.Grantee(machine)], state.Reboots)
		old := s.waits[machine.Name]
		if w.since = old.since; old.reason != w.reason || (moved && slices.Contains(queueing, w.reason)) {
			w.since = now
		}
		waits[machine.Name] = w
	}
	s.waits, s.holders = waits, holders
}

// stallOf reads a Machine that is under way from its record, which says more than the Machine does.
func stallOf(machine *clusterv1.Machine, record *rebootv1.MachineReboot) stall {
	if record == nil {
		allowed := meta.FindStatusCondition(machine.Status.Conditions, rebootv1.RebootAllowedCondition)
		if allowed == nil || allowed.Status != metav1.ConditionFalse {
			return stall{}
		}
		return stall{reason: allowed.Reason, message: allowed.Message}
	}
	w := stall{reason: string(record.Phase())}
	if ready := meta.FindStatusCondition(record.Status.Conditions, rebootv1.ReadyCondition); ready != nil {
		if ready.Reason == rebootv1.PausedReason {
			return stall{}
		}
		w.message = ready.Message
	}
	return w
}

func blockedAfter(receiver rebootv1.Notification) time.Duration {
	if receiver.BlockedAfterSeconds == nil {
		return defaultBlockedAfter
	}
	return time.Duration(*receiver.BlockedAfterSeconds) * time.Second
}
