package admission

import (
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Overlay returns the Machines with fresher copies of some, which need not be among them.
func Overlay(machines []clusterv1.Machine, fresher ...clusterv1.Machine) []clusterv1.Machine {
	replaced := make(map[string]bool, len(fresher))
	for i := range fresher {
		replaced[fresher[i].Name] = true
	}
	return append(slices.DeleteFunc(slices.Clone(machines), func(m clusterv1.Machine) bool { return replaced[m.Name] }), fresher...)
}
