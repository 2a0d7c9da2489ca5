package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// PlaceWorkloads gives each Pod to the cluster that has its Node, and each PodDisruptionBudget to the cluster of
// the Pods in its file. What could belong to several counts for all of them, with a warning.
func PlaceWorkloads(files []manifest.Workloads, clusters []*Cluster) (warnings []string) {
	byNode := clustersByNode(clusters)
	owners, withPods := make([]map[*Cluster]bool, len(files)), map[*Cluster]bool{}
	for i, file := range files {
		var shared []string
		owners[i], shared = placePods(file, byNode)
		maps.Copy(withPods, owners[i])
		if len(shared) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s: several clusters have a Node named %s, and its Pods count for each: plan one cluster at a time",
				file.File, prose.Names(shared)))
		}
		if len(file.Pods) > 0 && len(owners[i]) == 0 {
			warnings = append(warnings, file.File+": its Pods have no effect: none has the spec.nodeName of a Machine's Node")
		}
	}
	for i, file := range files {
		if len(file.Pods) == 0 {
			owners[i] = withPods
		}
		for c := range owners[i] {
			c.Observed.Budgets = append(c.Observed.Budgets, file.Budgets...)
		}
		switch {
		case len(file.Budgets) == 0:
		case len(owners[i]) == 0:
			warnings = append(warnings, file.File+": its PodDisruptionBudgets have no effect: add the workload cluster's Pods")
		case len(owners[i]) > 1:
			warnings = append(warnings, file.File+": its PodDisruptionBudgets count for several clusters: give each cluster one file, with its Pods and budgets")
		}
	}
	return warnings
}

// placePods returns the clusters that got Pods, and the Node names that more than one of them has.
func placePods(file manifest.Workloads, byNode map[string][]*Cluster) (owners map[*Cluster]bool, shared []string) {
	owners = map[*Cluster]bool{}
	for _, pod := range file.Pods {
		candidates := byNode[pod.Spec.NodeName]
		if len(candidates) > 1 {
			shared = append(shared, pod.Spec.NodeName)
		}
		for _, c := range candidates {
			owners[c] = true
			c.Observed.Pods = append(c.Observed.Pods, pod)
			// A Pod that may be another cluster's does not show that this one's were given.
			c.Observed.AllPods = c.Observed.AllPods || len(candidates) == 1
		}
	}
	return owners, shared
}

func clustersByNode(clusters []*Cluster) map[string][]*Cluster {
	byNode := map[string][]*Cluster{}
	for _, c := range clusters {
		var names []string
		for i := range c.Machines {
			names = append(names, c.Machines[i].Status.NodeRef.Name)
		}
		for i := range c.Nodes {
			names = append(names, c.Nodes[i].Name)
		}
		for _, name := range names {
			if name != "" && !slices.Contains(byNode[name], c) {
				byNode[name] = append(byNode[name], c)
			}
		}
	}
	return byNode
}
