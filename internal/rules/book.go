package rules

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Book gives the rules for the Machines of one Cluster at one time. It is not safe for concurrent use.
type Book struct {
	cluster  Source
	policies []*Policy
	now      time.Time
	// known keeps parsing out of the loop over Machines: a fleet has few kinds of Machine.
	known map[kind]*Rules
	// last is the kind that was asked for last, and mostly is again.
	last      kind
	lastRules *Rules
	// selected has a 1 for each policy that selects the Machine in hand.
	selected []byte
}

// kind is all that one Machine's rules can differ in from another's.
type kind struct {
	policies, owner                           string
	hold, window, requestedAt, acknowledgedAt annotation
}

type annotation struct {
	value   string
	present bool
}

// NewBook compiles the policies that select a Cluster.
func NewBook(cluster *clusterv1.Cluster, policies []rebootv1.RebootPolicy, now time.Time) *Book {
	b := &Book{
		cluster: Source{Name: "Cluster " + cluster.Name, Annotations: cluster.Annotations},
		now:     now,
		known:   map[kind]*Rules{},
	}
	for i := range policies {
		if p, _ := Compile(&policies[i]); p.SelectsCluster(cluster) {
			b.policies = append(b.policies, p)
		}
	}
	slices.SortFunc(b.policies, func(x, y *Policy) int { return cmp.Compare(x.Name, y.Name) })
	b.selected = make([]byte, len(b.policies))
	return b
}

// Policies returns those that select the Cluster, sorted by name.
func (b *Book) Policies() []*Policy {
	return b.policies
}

// For returns the rules for a Machine. Its owner is its MachineDeployment, MachinePool or control plane.
func (b *Book) For(machine *clusterv1.Machine, owner Source) *Rules {
	for i, p := range b.policies {
		if b.selected[i] = 0; p.machines.Matches(labels.Set(machine.Labels)) {
			b.selected[i] = 1
		}
	}
	key := kind{policies: b.last.policies, owner: owner.Name}
	if key.policies != string(b.selected) {
		key.policies = string(b.selected)
	}
	key.hold.value, key.hold.present = machine.Annotations[rebootv1.HoldAnnotation]
	key.window.value, key.window.present = machine.Annotations[rebootv1.WindowAnnotation]
	key.requestedAt.value, key.requestedAt.present = machine.Annotations[rebootv1.RequestedAtAnnotation]
	key.acknowledgedAt.value, key.acknowledgedAt.present = machine.Annotations[rebootv1.FailuresAcknowledgedAtAnnotation]
	if b.lastRules != nil && key == b.last {
		return b.lastRules
	}
	if b.known[key] == nil {
		// From the top down, so that a value which a template copied to the Machine is credited to its origin.
		b.known[key] = newRules(b.selectedPolicies(), []Source{b.cluster, owner, {Name: "the Machine", Annotations: machine.Annotations}}, b.now)
	}
	b.last, b.lastRules = key, b.known[key]
	return b.lastRules
}

func (b *Book) selectedPolicies() []*Policy {
	var policies []*Policy
	for i, p := range b.policies {
		if b.selected[i] == 1 {
			policies = append(policies, p)
		}
	}
	return policies
}
