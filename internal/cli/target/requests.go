package target

import (
	"fmt"
	"slices"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

type request struct {
	Target
	created  time.Time
	finished bool
}

// requestsOf returns a Machine's MachineReboots, or the passes of a group or Cluster.
func requestsOf(t Target, set *manifest.Set) []request {
	if t.Kind == MachineReboot || t.Kind == RollingReboot {
		return []request{{Target: t}}
	}
	var found []request
	for i := range set.Reboots {
		if r := &set.Reboots[i]; t.Kind == Machine && r.Namespace == t.Namespace && r.Spec.MachineName == t.Name {
			found = append(found, request{OfReboot(r), r.CreationTimestamp.Time, r.Phase().Finished()})
		}
	}
	for i := range set.Passes {
		if r := &set.Passes[i]; t.Contains(r) {
			found = append(found, request{OfPass(r), r.CreationTimestamp.Time, r.Phase().Finished()})
		}
	}
	return found
}

// Requests replaces each Machine, group and Cluster by its unfinished requests. Those that have none are idle.
func Requests(targets []Target, set *manifest.Set) (requests, idle []Target) {
	seen := map[Target]bool{}
	for _, t := range targets {
		unfinished := slices.DeleteFunc(requestsOf(t, set), func(r request) bool { return r.finished })
		if len(unfinished) == 0 {
			idle = append(idle, t)
		}
		for _, r := range unfinished {
			if !seen[r.Target] {
				requests, seen[r.Target] = append(requests, r.Target), true
			}
		}
	}
	return requests, idle
}

// AddLatest adds the newest request of each idle target, and fails if one has none.
func AddLatest(requests, idle []Target, set *manifest.Set) ([]Target, error) {
	for _, t := range idle {
		found := requestsOf(t, set)
		if len(found) == 0 {
			return nil, fmt.Errorf("%s has no request of its own, not even a finished one: status shows what is asked of its Machines", t)
		}
		if latest := slices.MaxFunc(found, func(a, b request) int { return a.created.Compare(b.created) }); !slices.Contains(requests, latest.Target) {
			requests = append(requests, latest.Target)
		}
	}
	return requests, nil
}
