package drain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	capidrain "sigs.k8s.io/cluster-api/core/reconcilers/machine/drain"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

const (
	maxNames    = 3
	maxRefusals = 3
)

// explain names only the firmest kind of obstacle, so that the message, and with it the conditions
// that show it, stay the same while other pods come and go.
func explain(result capidrain.EvictionResult) string {
	switch {
	case len(result.PodsFailedEviction) > 0:
		return explainRefusals(result.PodsFailedEviction)
	case len(result.PodsToWaitCompletedNow) > 0:
		return "waiting for " + enumerate("pod", podNames(result.PodsToWaitCompletedNow)) + " to complete"
	default:
		return Remaining{Pods: podNames(result.PodsDeletionTimestampSet)}.String()
	}
}

func explainRefusals(podsByReason map[string][]*corev1.Pod) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(podsByReason)) {
		if len(parts) == maxRefusals {
			parts = append(parts, "other evictions failed too")
			break
		}
		parts = append(parts, fmt.Sprintf("cannot evict %s: %s", enumerate("pod", podNames(podsByReason[reason])), reason))
	}
	return strings.Join(parts, "; ")
}

// enumerate gives the first few names. It does not count the rest, since a count changes with each pod.
// A volume's name is the node's own text.
func enumerate(noun string, names []string) string {
	shown := prose.Text(strings.Join(names[:min(len(names), maxNames)], ", "))
	switch {
	case len(names) == 1:
		return noun + " " + shown
	case len(names) <= maxNames:
		return noun + "s " + shown
	default:
		return noun + "s " + shown + " and others"
	}
}
