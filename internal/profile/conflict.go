package profile

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Conflict is something that two profiles claim. Equal values are no excuse: each thing has one owner, whose
// action and whose removal count.
type Conflict struct {
	// At is the field in the first profile.
	At                  *field.Path
	First, Second, What string
}

func (c Conflict) String() string {
	return fmt.Sprintf("HostProfiles %s and %s both claim %s: take it out of one, or have them select different Machines", c.First, c.Second, c.What)
}

// ConflictWith finds the first thing that keeps two profiles from sharing a Machine.
func (p *Profile) ConflictWith(other *Profile) (Conflict, bool) {
	found := func(own, claimed string) (Conflict, bool) {
		return Conflict{At: p.claims[own].at, First: p.Name, Second: other.Name, What: Describe(claimed)}, true
	}
	for _, key := range sortedKeys(p.claims) {
		if other.claims[key] != nil {
			return found(key, key)
		}
		if outer := other.fileAbove(key); outer != "" {
			return found(key, outer)
		}
	}
	for _, key := range sortedKeys(other.claims) {
		if outer := p.fileAbove(key); outer != "" {
			return found(outer, outer)
		}
	}
	return Conflict{}, false
}

// Describe words a key for a message.
func Describe(key string) string {
	kind, name, _ := strings.Cut(key, ":")
	return prose.Text(map[string]string{
		hostspec.FileKey: "the path ", hostspec.UnitKey: "the state of ", hostspec.ConfigKey: "the kubelet's setting ",
		hostspec.ArgKey: "the kubelet's flag ", hostspec.LabelKey: "the label ", hostspec.TaintKey: "the taint ",
	}[kind+":"] + name)
}

// DisjointFrom reports whether no Machine can be selected by both profiles, whatever labels it or its Cluster has.
func (p *Profile) DisjointFrom(other *Profile) bool {
	return contradict(p.clusters, other.clusters) || contradict(p.machines, other.machines)
}

func contradict(a, b labels.Selector) bool {
	first, _ := a.Requirements()
	second, _ := b.Requirements()
	byKey := map[string]labels.Requirements{}
	for _, requirement := range slices.Concat(first, second) {
		byKey[requirement.Key()] = append(byKey[requirement.Key()], requirement)
	}
	for key, requirements := range byKey {
		// A label is absent, has a value that is named, or has another. No selector can name "?".
		candidates := []labels.Set{{}, {key: "?"}}
		for _, requirement := range requirements {
			for _, value := range requirement.ValuesUnsorted() {
				candidates = append(candidates, labels.Set{key: value})
			}
		}
		both := labels.NewSelector().Add(requirements...)
		if !slices.ContainsFunc(candidates, func(set labels.Set) bool { return both.Matches(set) }) {
			return true
		}
	}
	return false
}
