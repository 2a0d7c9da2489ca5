// Package profilestatus works out how far a HostProfile has come, and what of its Machines it may let go.
package profilestatus

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Facts are a profile and its namespace at one time.
type Facts struct {
	Profile *profile.Resolved
	// Profiles may include it.
	Profiles []rebootv1.HostProfile
	Clusters []clusterv1.Cluster
	Machines []clusterv1.Machine
	// Off means that the manager applies no profiles.
	Off bool
	Now time.Time
}

// member is a Machine that the profile selects, or that has it.
type member struct {
	*clusterv1.Machine
	// cluster is nil if it is gone.
	cluster  *clusterv1.Cluster
	state    stored.HostState
	selected bool
}

// Released reports whether a deleted profile may go, because none of these Machines has anything of it.
func Released(p *rebootv1.HostProfile, machines []clusterv1.Machine) bool {
	return !slices.ContainsFunc(machines, func(m clusterv1.Machine) bool {
		_, has := stateOf(&m, p.Name)
		return has
	})
}

// Moved reports whether another management cluster has taken the profile over.
func Moved(p *rebootv1.HostProfile) bool {
	return metav1.HasAnnotation(p.ObjectMeta, marks.DeleteForMove)
}

// LostTurn names the Machine that has the profile's turn, if it is gone and another could take that. In a move the
// profile arrives before its Machines, whose Clusters stay paused until all are there.
func (f Facts) LostTurn() string {
	rollout, _ := stored.RolloutOf(f.Profile.HostProfile)
	if rollout.Turn == "" || slices.ContainsFunc(f.Machines, func(m clusterv1.Machine) bool { return m.Name == rollout.Turn }) {
		return ""
	}
	if slices.ContainsFunc(f.members(), func(m member) bool { return m.cluster != nil && admission.Paused(m.cluster, nil) == "" }) {
		return rollout.Turn
	}
	return ""
}

// stateOf takes a Machine whose state cannot be read to have the profile.
func stateOf(m *clusterv1.Machine, name string) (state stored.HostState, has bool) {
	state, err := stored.HostStateOf(m)
	if err != nil {
		state.Trouble.Message = err.Error()
	}
	return state, err != nil || state.Has(name)
}

// members are sorted by name, so that a message does not depend on the order of a list.
func (f Facts) members() []member {
	clusters := make(map[string]*clusterv1.Cluster, len(f.Clusters))
	for i := range f.Clusters {
		clusters[f.Clusters[i].Name] = &f.Clusters[i]
	}
	var members []member
	for i := range f.Machines {
		m := member{Machine: &f.Machines[i], cluster: clusters[f.Machines[i].Spec.ClusterName]}
		if !m.DeletionTimestamp.IsZero() && f.Profile.DeletionTimestamp.IsZero() {
			// It will get nothing more, and holds up only the profile's own deletion.
			continue
		}
		m.selected = f.Profile.DeletionTimestamp.IsZero() && m.cluster != nil && f.Profile.Selects(m.cluster, m.Machine)
		var has bool
		if m.state, has = stateOf(m.Machine, f.Profile.Name); has || m.selected {
			members = append(members, m)
		}
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.Name, b.Name) })
	return members
}

// has reports whether the Machine is to have the profile's revision, and does.
func (m member) has(p *profile.Resolved) bool {
	return m.selected && p.Revision != "" && m.state.Applied.Revisions[p.Name] == p.Revision
}

// drifted reports whether something of the profile's is no longer as it was made.
func (m member) drifted(name string) bool {
	for key, item := range m.state.Applied.Items {
		if m.state.Lost && item.Profile == name && !hostspec.OnNode(key) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Concat(m.state.Drift.Host, m.state.Drift.Node), func(drifted string) bool { return m.state.Applied.Owns(name, drifted) })
}

// due is the revision that the Machine is to get: the profile's, or the removal of the one that it has.
func (m member) due(p *profile.Resolved) string {
	if m.selected {
		return p.Revision
	}
	return stored.Removal(m.state.Applied.Revisions[p.Name])
}
