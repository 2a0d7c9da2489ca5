package plan

import (
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
)

// PlaceKured gives a kured DaemonSet in the files to the cluster that has its lock's holders. If that does not
// tell, it counts for all of them, with a warning.
func PlaceKured(files []manifest.File, set *manifest.Set, clusters []*Cluster) (warnings []string) {
	if !slices.ContainsFunc(set.Others, func(o manifest.Other) bool { return strings.EqualFold(o.Kind, "DaemonSet") }) {
		return nil
	}
	// Two clusters may each have a DaemonSet of one name, so each file is then read alone.
	together := 1
	if len(clusters) == 1 {
		together = len(files)
	}
	byNode := clustersByNode(clusters)
	for some := range slices.Chunk(files, together) {
		input, err := manifest.ReadDaemonSets(some...)
		if err != nil {
			warnings = append(warnings, "kured's lock is not counted: "+err.Error())
			continue
		}
		found := kured.Find(input.Items)
		if found.Runs() {
			warnings = append(warnings, report.KuredRuns(found))
		}
		var owners []*Cluster
		for _, holder := range found.Holders {
			owners = append(owners, byNode[holder.Node]...)
		}
		if len(owners) == 0 {
			owners = clusters
		}
		counted := 0
		for _, c := range clusters {
			if slices.Contains(owners, c) {
				c.Kured.Add(found)
				counted++
			}
		}
		if counted > 1 && len(found.Holders)+len(found.Unreadable) > 0 {
			warnings = append(warnings, some[0].Name+": kured's lock counts for several clusters: plan one cluster at a time")
		}
	}
	return warnings
}
