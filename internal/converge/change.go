package converge

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// staticPods is where a changed file restarts a pod, such as etcd, with no unit's help.
const staticPods = hostspec.FileKey + "/etc/kubernetes/manifests/"

// change is what it takes to get from one manifest to another.
type change struct {
	action rebootv1.HostAction
	// keys are those of the items to write or put back, and restart the units that this restarts.
	keys, restart []string
	// onHost means that it needs a pod.
	onHost bool
	// revisions are as in stored.Wanted.Changed.
	revisions map[string]string
}

// compare finds the least that works. The drift in repair counts as changed, and with lost all on the host does.
func compare(applied, desired stored.Manifest, repair []string, lost bool) change {
	c := change{action: rebootv1.HostNone, onHost: lost || applied.Host != desired.Host, revisions: map[string]string{}}
	all := map[string]stored.Item{}
	maps.Copy(all, applied.Items)
	maps.Copy(all, desired.Items)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		item, onHost := all[key], !hostspec.OnNode(key)
		old, had := applied.Items[key]
		_, has := desired.Items[key]
		mended := (lost && onHost) || slices.ContainsFunc(repair, func(drifted string) bool { return hostspec.Covers(drifted, key) })
		if had == has && old.Value == item.Value && !mended {
			continue
		}
		c.keys, c.restart = append(c.keys, key), append(c.restart, item.Restart...)
		c.action, c.onHost = c.action.AtLeast(item.Action), c.onHost || onHost
		if has && evicts(key) {
			c.action = c.action.AtLeast(rebootv1.HostDrain)
		}
		if strings.HasPrefix(key, staticPods) {
			c.action = c.action.AtLeast(rebootv1.HostRestart)
		}
		if mended && has {
			c.revisions[item.Profile] = desired.Revisions[item.Profile]
		}
	}
	slices.Sort(c.restart)
	c.restart = slices.Compact(c.restart)

	for name, revision := range applied.Revisions {
		if desired.Revisions[name] == "" {
			c.revisions[name] = stored.Removal(revision)
		}
	}
	for name, revision := range desired.Revisions {
		if applied.Revisions[name] != revision {
			c.revisions[name] = revision
		}
	}
	return c
}

// evicts is true of a taint that would drive pods off with no regard for their disruption budgets.
func evicts(key string) bool {
	return strings.HasPrefix(key, hostspec.TaintKey) && strings.HasSuffix(key, ":"+string(corev1.TaintEffectNoExecute))
}
