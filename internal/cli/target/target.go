package target

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Target is an object that exists. Its kind is never Node: a Node's name stands for its Machine.
type Target struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Cluster   string `json:"cluster,omitempty"`
}

func (t Target) String() string {
	return string(t.Kind) + " " + t.Namespace + "/" + t.Name
}

// OfReboot is the target that is a record.
func OfReboot(r *rebootv1.MachineReboot) Target {
	return Target{MachineReboot, r.Namespace, r.Name, r.Labels[clusterv1.ClusterNameLabel]}
}

// OfPass is the target that is a RollingReboot.
func OfPass(r *rebootv1.RollingReboot) Target {
	return Target{RollingReboot, r.Namespace, r.Name, r.Labels[clusterv1.ClusterNameLabel]}
}

// Covers reports whether a Machine is the target, or below it.
func (t Target) Covers(m *clusterv1.Machine) bool {
	if m.Namespace != t.Namespace || m.Spec.ClusterName != t.Cluster {
		return false
	}
	switch t.Kind {
	case Machine:
		return m.Name == t.Name
	case Deployment:
		return admission.DeploymentOf(m) == t.Name
	case Pool:
		return admission.PoolOf(m) == t.Name
	case ControlPlane:
		return health.InControlPlane(m)
	default:
		return t.Kind == Cluster
	}
}

// Contains reports whether a pass is over the target or, for a Cluster, over a part of it.
func (t Target) Contains(source *rebootv1.RollingReboot) bool {
	p, _ := rules.CompilePass(source)
	inCluster := p.Labels[clusterv1.ClusterNameLabel] == t.Cluster
	same := Kind(p.TargetKind) == t.Kind && (p.TargetName == t.Name || (t.Kind == ControlPlane && inCluster))
	return p.Namespace == t.Namespace && (same || (t.Kind == Cluster && inCluster))
}

// candidate is a target under a name that it can be given by.
type candidate struct {
	Target
	typed string
	// spent means that "all" leaves it out: it is finished, or being deleted.
	spent bool
}

func candidates(set *manifest.Set, kind Kind) []candidate {
	var found []candidate
	add := func(t Target, typed string, spent bool) {
		if typed != "" {
			found = append(found, candidate{t, typed, spent})
		}
	}
	switch kind {
	case Machine, Node:
		for _, m := range set.Machines {
			typed := map[Kind]string{Machine: m.Name, Node: m.Status.NodeRef.Name}[kind]
			add(Target{Machine, m.Namespace, m.Name, m.Spec.ClusterName}, typed, m.DeletionTimestamp != nil)
		}
	case Deployment:
		for _, md := range set.MachineDeployments {
			add(Target{kind, md.Namespace, md.Name, md.Spec.ClusterName}, md.Name, md.DeletionTimestamp != nil)
		}
	case Pool:
		for _, mp := range set.MachinePools {
			add(Target{kind, mp.Namespace, mp.Name, mp.Spec.ClusterName}, mp.Name, mp.DeletionTimestamp != nil)
		}
	case Cluster:
		for _, c := range set.Clusters {
			add(Target{kind, c.Namespace, c.Name, c.Name}, c.Name, c.DeletionTimestamp != nil)
		}
	case ControlPlane:
		for _, c := range set.Clusters {
			t := Target{kind, c.Namespace, cmp.Or(c.Spec.ControlPlaneRef.Name, c.Name), c.Name}
			add(t, t.Name, c.DeletionTimestamp != nil)
			add(t, c.Name, c.DeletionTimestamp != nil)
		}
	case MachineReboot:
		for _, r := range set.Reboots {
			// A pass's own records go with it.
			add(OfReboot(&r), r.Name, r.Phase().Finished() || stored.OriginOf(&r).Pass != "")
		}
	case RollingReboot:
		for _, r := range set.Passes {
			add(OfPass(&r), r.Name, r.Phase().Finished())
		}
	}
	return found
}

// Names lists what can be typed for a kind.
func Names(set *manifest.Set, kind Kind) []string {
	var names []string
	for _, c := range candidates(set, kind) {
		names = append(names, c.typed)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Resolve returns each object once. It fails as a whole, so that a typing error leaves everything as it is.
func (q Query) Resolve(set *manifest.Set, scope Scope) ([]Target, error) {
	var targets []Target
	seen := map[Target]bool{}
	for _, ref := range q {
		found := ref.matches(set)
		if err := ref.check(found, set, scope); err != nil {
			return nil, err
		}
		for _, t := range found {
			if !seen[t] {
				targets, seen[t] = append(targets, t), true
			}
		}
	}
	return targets, nil
}

func (r Ref) matches(set *manifest.Set) []Target {
	var found []Target
	for _, kind := range r.Kinds {
		for _, c := range candidates(set, kind) {
			if c.typed == r.Name || (r.Name == "" && !c.spent) {
				found = append(found, c.Target)
			}
		}
	}
	slices.SortFunc(found, func(a, b Target) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(found)
}

func (r Ref) check(found []Target, set *manifest.Set, scope Scope) error {
	var words []string
	switch {
	case r.Name == "" || len(found) == 1:
		return nil
	case len(found) > 1:
		for _, t := range found {
			words = append(words, fmt.Sprintf("%s (Cluster %s)", t, t.Cluster))
		}
		return fmt.Errorf("%q could mean %s: write KIND/NAME, or narrow it with -n or --cluster-name", r.Name, prose.Names(words))
	}
	var names []string
	for _, kind := range r.Kinds {
		words, names = append(words, string(kind)), append(names, Names(set, kind)...)
	}
	cure := "check -n and --context"
	if like := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains(name, r.Name) }); len(like) > 0 {
		cure = "give a whole name, such as " + prose.Names(like)
	} else if len(names) > 0 {
		cure = "there are " + prose.Names(names)
	}
	if len(r.Kinds) > 1 {
		cure += "; anything else needs its kind, as in md/NAME or cluster/NAME"
	}
	return fmt.Errorf("there is no %s %q %s: %s", display.Series(words, "or"), r.Name, scope, cure)
}
