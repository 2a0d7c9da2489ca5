package rules

import (
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kernel"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// TargetKind is the kind of a RollingReboot's target, in one spelling.
type TargetKind string

// The kinds of target.
const (
	TargetCluster      TargetKind = "Cluster"
	TargetControlPlane TargetKind = "ControlPlane"
	TargetDeployment   TargetKind = "MachineDeployment"
	TargetPool         TargetKind = "MachinePool"
)

// ParseTargetKind reads a kind as kubectl would: in any letter case, plural, short, or with its API group.
func ParseTargetKind(text string) (TargetKind, bool) {
	name, _, _ := strings.Cut(strings.ToLower(text), ".")
	switch name = strings.TrimSuffix(strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.TrimSpace(name)), "s"); {
	case name == "cluster" || name == "cl":
		return TargetCluster, true
	case name == "machinedeployment" || name == "md":
		return TargetDeployment, true
	case name == "machinepool" || name == "mp":
		return TargetPool, true
	case strings.HasSuffix(name, "controlplane") || name == "kcp" || name == "cp":
		return TargetControlPlane, true
	}
	return "", false
}

// Pass is a RollingReboot with its text parsed.
type Pass struct {
	*rebootv1.RollingReboot
	// Errors is what could not be parsed. Such a pass waits.
	Errors     field.ErrorList
	TargetKind TargetKind
	TargetName string
	Selector   labels.Selector
}

// CompilePass parses a RollingReboot.
func CompilePass(source *rebootv1.RollingReboot) (*Pass, field.ErrorList) {
	spec, target := field.NewPath("spec"), source.Spec.Target
	p := &Pass{RollingReboot: source, TargetName: strings.ToLower(strings.TrimSpace(target.Name))}
	p.Selector, p.Errors = CompileSelector(spec.Child("selector"), source.Spec.Selector)
	var known bool
	if p.TargetKind, known = ParseTargetKind(target.Kind); !known {
		p.Errors = append(p.Errors, field.Invalid(spec.Child("target", "kind"), target.Kind,
			"must be MachineDeployment, MachinePool, ControlPlane or Cluster; for one Machine, create a MachineReboot"))
	}
	if len(validation.IsDNS1123Subdomain(p.TargetName)) > 0 {
		p.Errors = append(p.Errors, field.Invalid(spec.Child("target", "name"), target.Name, "must be the name of an object in the same namespace"))
	}
	if wanted := source.Spec.UntilKernel; wanted != "" {
		if err := kernel.Check(wanted); err != nil {
			p.Errors = append(p.Errors, field.Invalid(spec.Child("untilKernel"), wanted, err.Error()))
		}
	}
	if p.Replaces() && (p.TargetKind == TargetControlPlane || p.TargetKind == TargetPool) {
		p.Errors = append(p.Errors, field.Invalid(spec.Child("action"), source.Spec.Action,
			"replaces Machines through their MachineDeployment, so the target must be one, or a Cluster; roll others out through their own provider"))
	}
	if p.Replaces() && source.Spec.Method != nil {
		p.Errors = append(p.Errors, field.Forbidden(spec.Child("method"), "action Replace reboots nothing: leave one of them out"))
	}
	return p, p.Errors
}

// Replaces reports whether the pass deletes its Machines.
func (p *Pass) Replaces() bool {
	return p.Spec.Action == rebootv1.ActionReplace
}

// MaxFailures is how many Machines may fail before the pass stops.
func (p *Pass) MaxFailures() int {
	return int(ptr.Deref(p.Spec.MaxFailures, 1))
}

// Origin is the trigger of the pass's records.
func (p *Pass) Origin() stored.Origin {
	at := ptr.Deref(p.Spec.BootedBefore, p.CreationTimestamp)
	return stored.Origin{Kind: rebootv1.TriggerRollingReboot, At: at.UTC(), Pass: p.Name}
}

// Target words the target.
func (p *Pass) Target() string {
	return string(p.TargetKind) + " " + p.TargetName
}

// Names reports whether the target is this Cluster or its control plane.
func (p *Pass) Names(cluster *clusterv1.Cluster) bool {
	return (p.TargetKind == TargetCluster && p.TargetName == cluster.Name) ||
		(p.TargetKind == TargetControlPlane && (p.TargetName == cluster.Name || p.TargetName == cluster.Spec.ControlPlaneRef.Name))
}

// Overlaps reports whether two passes over one Cluster have a group in common.
func (p *Pass) Overlaps(other *Pass) bool {
	return p.TargetKind == TargetCluster || other.TargetKind == TargetCluster ||
		(p.TargetKind == other.TargetKind && (p.TargetKind == TargetControlPlane || p.TargetName == other.TargetName))
}
