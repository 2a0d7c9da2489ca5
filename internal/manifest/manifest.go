// Package manifest reads Kubernetes objects from files, as kubectl writes them or people do.
package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// File is one input. Name is only for messages.
type File struct {
	Name string
	Data []byte
}

// Set holds each object of some files once, with its namespace filled in.
type Set struct {
	Clusters           []clusterv1.Cluster
	Machines           []clusterv1.Machine
	MachineDeployments []clusterv1.MachineDeployment
	MachinePools       []clusterv1.MachinePool
	Policies           []rebootv1.RebootPolicy
	Reboots            []rebootv1.MachineReboot
	Passes             []rebootv1.RollingReboot
	Profiles           []rebootv1.HostProfile
	Nodes              []corev1.Node
	Workloads          []Workloads
	// Others holds all the rest, since a control plane can be of any kind.
	Others []Other

	// Warnings name what was passed over or assumed, and might change an answer.
	Warnings []string

	generatedNames int
}

// Other is as much of an object of any kind as a control plane has in common with the rest.
type Other struct {
	metav1.PartialObjectMetadata
	// Replicas is spec.replicas, if that is there and is a number.
	Replicas *int32
}

// Read decodes the files in order; of two objects with one name, the later counts. Objects with
// no namespace get the one given, or if that is "", the one that the Machines are in.
func Read(files []File, namespace string) (*Set, error) {
	set := &Set{}
	var objects []object
	for _, file := range files {
		// A failed export leaves such a file, and a plan without its policy would look right.
		if len(file.Data) == 0 {
			set.Warnings = append(set.Warnings, file.Name+" is empty")
		}
		found, err := objectsOf(file)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	if err := set.fillNamespaces(objects, namespace); err != nil {
		return nil, err
	}
	for _, o := range set.latest(objects) {
		if err := set.add(o); err != nil {
			return nil, fmt.Errorf("%s: %w", o, err)
		}
	}
	return set, nil
}

func (s *Set) warn(o object, format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf("%s: %s", o, fmt.Sprintf(format, args...)))
}

// fillNamespaces does what kubectl's context would. Going by the Machines lets a policy that
// was written with no namespace be tried against a dump.
func (s *Set) fillNamespaces(objects []object, given string) error {
	inUse := map[string]bool{}
	for _, o := range objects {
		if o.kind == machineKind && o.Metadata.Namespace != "" {
			inUse[o.Metadata.Namespace] = true
		}
	}
	choices := slices.Sorted(maps.Keys(inUse))
	if given == "" && len(choices) == 1 {
		given = choices[0]
	}
	for i := range objects {
		o := &objects[i]
		if o.Metadata.Namespace != "" || o.kind == nodeKind {
			continue
		}
		// A workload cluster's namespaces have nothing to do with the Machines'.
		if o.inWorkloads() {
			o.Metadata.Namespace = metav1.NamespaceDefault
			continue
		}
		if given == "" && len(choices) > 1 && o.kind != otherKind {
			if !inUse[metav1.NamespaceDefault] {
				return fmt.Errorf("%s: it has no namespace, and the Machines are in several (%s): set metadata.namespace, or pass --namespace",
					o, strings.Join(choices, ", "))
			}
			s.warn(*o, "it has no namespace, so it is taken to be in default; --namespace names another")
		}
		o.Metadata.Namespace = cmp.Or(given, metav1.NamespaceDefault)
	}
	return nil
}

// latest drops each object that a later one replaces.
func (s *Set) latest(objects []object) []object {
	var kept []object
	places := map[identity]int{}
	for _, o := range objects {
		id := o.identity()
		place, seen := places[id]
		if !seen || id.name == "" {
			places[id] = len(kept)
			kept = append(kept, o)
			continue
		}
		if earlier := kept[place]; !sameJSON(earlier.json, o.json) {
			s.warn(o, "it replaces the different one from %s", earlier.origin)
		}
		kept[place] = o
	}
	return kept
}

// sameJSON compares two objects whatever their spacing and the order of their keys.
func sameJSON(a, b []byte) bool {
	return bytes.Equal(a, b) || jsonpatch.Equal(a, b)
}
