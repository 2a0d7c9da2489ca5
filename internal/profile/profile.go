// Package profile checks HostProfiles, and adds those that select a Machine up to what it is to have.
package profile

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// Profile is a HostProfile with its text parsed.
type Profile struct {
	*rebootv1.HostProfile
	// Errors is what is wrong with it. The Machines of such a profile stay as they are.
	Errors field.ErrorList

	clusters, machines labels.Selector
	// claims are by their keys, as hostspec has them.
	claims map[string]*claim
}

// claim is one thing that a profile sets. Its key says which of the last fields count.
type claim struct {
	at      *field.Path
	action  rebootv1.HostAction
	restart []string

	file *hostspec.File
	// from is where the file's content is yet to be read.
	from    *Reference
	unit    *hostspec.Unit
	setting *setting
	// text is a whole argument, or the value of a label or a taint.
	text string
}

// setting is one leaf of the kubelet's configuration.
type setting struct {
	path  []string
	value json.RawMessage
}

// Compile parses a profile. The result is usable even with errors: a selector that cannot be read selects
// everything, so that a broken profile is not taken off its Machines.
func Compile(source *rebootv1.HostProfile) (*Profile, field.ErrorList) {
	p := &Profile{HostProfile: source, claims: map[string]*claim{}}
	spec := field.NewPath("spec")
	var clusterErrs, machineErrs field.ErrorList
	p.clusters, clusterErrs = rules.CompileSelector(spec.Child("clusterSelector"), source.Spec.ClusterSelector)
	p.machines, machineErrs = rules.CompileSelector(spec.Child("machineSelector"), source.Spec.MachineSelector)
	p.Errors = slices.Concat(clusterErrs, machineErrs)

	p.compileKubelet(spec.Child("kubelet"))
	p.compileFiles(spec.Child("files"))
	p.compileUnits(spec.Child("units"))
	p.checkRestarts(spec.Child("files"))
	p.checkNesting()
	for _, c := range p.claims {
		c.action = c.action.AtLeast(source.Spec.MinimumAction)
		c.restart = slices.Compact(slices.Sorted(slices.Values(c.restart)))
	}
	// What is too large without its sources is too large with them.
	if excess := p.filled(nil).excess(); excess != "" {
		p.fail(field.Forbidden(spec, "it "+excess))
	}
	return p, p.Errors
}

// Selects reports whether the profile covers a Machine.
func (p *Profile) Selects(cluster *clusterv1.Cluster, machine *clusterv1.Machine) bool {
	return p.SelectsCluster(cluster) && p.machines.Matches(labels.Set(machine.Labels))
}

// SelectsCluster reports whether the profile can cover Machines of a Cluster.
func (p *Profile) SelectsCluster(cluster *clusterv1.Cluster) bool {
	return p.clusters.Matches(labels.Set(cluster.Labels))
}

func (p *Profile) fail(err *field.Error) {
	p.Errors = append(p.Errors, err)
}

func (p *Profile) claim(key string, c *claim) {
	if first, taken := p.claims[key]; taken {
		p.fail(field.Forbidden(c.at, Describe(key)+" is set by "+first.at.String()+" already: keep one of the two"))
		return
	}
	p.claims[key] = c
}

func sortedKeys[V any](m map[string]V) []string {
	return slices.Sorted(maps.Keys(m))
}
