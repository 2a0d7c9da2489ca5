package plan

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// takeProfiles puts one that stops nothing in the place of each profile whose change a Machine waits for, and which
// the input lacks. Admission would take its absence for a removal by force, and the change for withdrawn.
func (c *Cluster) takeProfiles(all []rebootv1.HostProfile) {
	c.Profiles = inNamespace(all, c.Cluster.Namespace)
	for _, p := range c.Profiles {
		if p.UID == "" {
			draft, _ := profile.Compile(&p)
			c.drafts = append(c.drafts, draft)
		}
	}
	for i := range c.Machines {
		machine := &c.Machines[i]
		// The manager's flags show nowhere else.
		if Condition(machine.Status.Conditions, rebootv1.HostProfileUpToDateCondition).Reason == rebootv1.ProfilesOffReason {
			c.ProfilesOff = true
		}
		state, _ := stored.HostStateOf(machine)
		for _, name := range changedProfiles(state) {
			if admission.Named(c.Profiles, name) == nil {
				c.Profiles = append(c.Profiles, rebootv1.HostProfile{ObjectMeta: metav1.ObjectMeta{Namespace: machine.Namespace, Name: name}})
				c.standInProfiles = append(c.standInProfiles, name)
			}
		}
	}
	// A manager would give them their finalizer, which a draft lacks.
	for i := range c.Profiles {
		c.Profiles[i].Finalizers = []string{rebootv1.RestoreFinalizer}
	}
}

func changedProfiles(state stored.HostState) []string {
	if state.Wanted == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(state.Wanted.Changed))
}

// lackedProfiles names those of the stand-ins that bear on a verdict.
func (c *Cluster) lackedProfiles(v *admission.Verdict) []string {
	if action, _ := v.Profile.Asks(); action == "" {
		return nil
	}
	return slices.DeleteFunc(changedProfiles(v.Profile.State), func(name string) bool { return !slices.Contains(c.standInProfiles, name) })
}

// draftsFor names the profiles that select a Machine, and that no cluster has stored. What it is to get is read
// from the Machine, where only a manager writes it.
func (c *Cluster) draftsFor(machine *clusterv1.Machine) []string {
	var names []string
	for _, draft := range c.drafts {
		if draft.Selects(c.Cluster, machine) {
			names = append(names, draft.Name)
		}
	}
	return names
}

// MarkInPlace puts before a message on a verdict that no boot is to end, if so.
func MarkInPlace(v admission.Verdict, message string) string {
	if v.InPlace {
		return "Update in place: " + message
	}
	return message
}
