// Package history decides which finished records are pruned.
package history

import (
	"cmp"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Limits bound the finished records that the manager created. Zero means no limit.
type Limits struct {
	// PerMachine keeps the newest of each Machine.
	PerMachine int
	MaxAge     time.Duration
}

// Prune returns a cluster's records that are to go, and when age alone next adds one. No trigger reads a finished
// record, so this revives nothing; the few that something does read are kept.
func Prune(o admission.Objects, limits Limits, now time.Time) (prunable []*rebootv1.MachineReboot, next time.Time) {
	byMachine := map[string][]finished{}
	for i := range o.Reboots {
		if record := &o.Reboots[i]; record.Phase().Finished() && stored.OriginOf(record).Kind != "" && record.DeletionTimestamp.IsZero() {
			byMachine[record.Spec.MachineName] = append(byMachine[record.Spec.MachineName], finished{record, finishedAt(record)})
		}
	}
	machines := make(map[string]*clusterv1.Machine, len(o.Machines))
	for i := range o.Machines {
		machines[o.Machines[i].Name] = &o.Machines[i]
	}
	for name, records := range byMachine {
		slices.SortFunc(records, func(a, b finished) int { return cmp.Or(b.at.Compare(a.at), cmp.Compare(a.Name, b.Name)) })
		for i, record := range records {
			expires := record.at.Add(limits.MaxAge)
			due := (limits.PerMachine > 0 && i >= limits.PerMachine) || (limits.MaxAge > 0 && !now.Before(expires))
			sooner := limits.MaxAge > 0 && (next.IsZero() || expires.Before(next))
			switch {
			case (!due && !sooner) || stillRead(&o, machines[name], record.MachineReboot):
			case due:
				prunable = append(prunable, record.MachineReboot)
			default:
				next = expires
			}
		}
	}
	return prunable, next
}

// finishedAt prefers the status, which need not be parsed, to the progress, which survives a move.
func finishedAt(record *rebootv1.MachineReboot) time.Time {
	if at := record.Status.FinishedAt; at != nil {
		return at.Time
	}
	progress, _ := stored.ProgressOf(record)
	return cmp.Or(progress.FinishedAt, record.CreationTimestamp.Time)
}

type finished struct {
	*rebootv1.MachineReboot
	at time.Time
}

// stillRead is true for a record that a running pass counts, that has marks to clear, or that holds remediation
// off a boot. The Machine may be nil.
func stillRead(o *admission.Objects, machine *clusterv1.Machine, record *rebootv1.MachineReboot) bool {
	origin := stored.OriginOf(record)
	switch {
	case slices.ContainsFunc(o.Passes, func(p rebootv1.RollingReboot) bool { return p.Name == origin.Pass && !p.Phase().Finished() }):
		return true
	case machine == nil:
		return false
	case marks.Grantee(machine) == record.Name || admission.Paused(o.Cluster, machine) != "":
		return true
	}
	boot := stored.BootID(machine, health.NodeInfo(machine, nil).BootID)
	return origin.Kind == rebootv1.TriggerRemediation && record.Spec.Cancel && (boot == "" || boot == record.Spec.BootID)
}
