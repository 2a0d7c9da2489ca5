package webhooks

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment/mdutil"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// deploymentChange is an update of a MachineDeployment. What counts as a rollout is left to Cluster API's own code.
type deploymentChange struct {
	old, next *clusterv1.MachineDeployment
	sets      []clusterv1.MachineSet
	now       time.Time
}

func (c deploymentChange) judge(bounds rolloutBounds) field.ErrorList {
	var errs field.ErrorList
	rollout := field.NewPath("spec", "rollout")
	if cause := c.startsNow(); cause != nil {
		if closed := bounds.closedAt(c.now); closed != "" {
			errs = append(errs, field.Forbidden(cause, "this would start a rollout now. "+closed+
				". Make the change in the window, or with spec.paused set and unpause it there"))
		}
	}
	if at, scheduled := c.schedules(); scheduled {
		if closed := bounds.closedAt(at); closed != "" {
			errs = append(errs, field.Forbidden(rollout.Child("after"), "this would start a rollout at "+prose.Time(at)+". "+closed+". Choose a time in the window"))
		}
	}
	if wanted := rolloutMaxUnavailable(c.next); wanted != rolloutMaxUnavailable(c.old) {
		if excess := bounds.exceededBy(wanted, ptr.Deref(c.next.Spec.Replicas, 1)); excess != "" {
			errs = append(errs, field.Forbidden(rollout.Child("strategy", "rollingUpdate", "maxUnavailable"), excess))
		}
	}
	return errs
}

// startsNow returns the field whose change would have Machines replaced at once, or nil.
func (c deploymentChange) startsNow() *field.Path {
	if holdsRollouts(c.next) != nil || ptr.Deref(c.next.Spec.Replicas, 1) == 0 {
		return nil
	}
	edited, released := c.outdates(), holdsRollouts(c.old)
	switch {
	case len(c.sets) == 0 && ptr.Deref(c.old.Spec.Replicas, 1) > 0:
		// Cluster API may be making the first MachineSet at this moment, from the old spec.
		return edited
	case !c.leavesOldMachines():
		return nil
	case edited != nil:
		return edited
	}
	return released
}

// outdates returns the field whose change asks for other Machines than before, or nil.
func (c deploymentChange) outdates() *field.Path {
	if same, _ := mdutil.MachineTemplateUpToDate(&c.old.Spec.Template, &c.next.Spec.Template); !same {
		return field.NewPath("spec", "template", "spec")
	}
	after := c.next.Spec.Rollout.After
	if after.IsZero() || after.After(c.now) || after.Equal(&c.old.Spec.Rollout.After) {
		return nil
	}
	// A time before the newest MachineSet adds nothing to a rollout that is under way.
	if current, _ := c.split(); current != nil {
		return nil
	}
	return field.NewPath("spec", "rollout", "after")
}

func (c deploymentChange) leavesOldMachines() bool {
	_, old := c.split()
	return slices.ContainsFunc(old, func(set *clusterv1.MachineSet) bool { return ptr.Deref(set.Spec.Replicas, 1) > 0 })
}

// split returns the MachineSet that fits the new spec, if there is one, and the others.
func (c deploymentChange) split() (*clusterv1.MachineSet, []*clusterv1.MachineSet) {
	sets := make([]*clusterv1.MachineSet, len(c.sets))
	for i := range c.sets {
		sets[i] = &c.sets[i]
	}
	current, old, _, _ := mdutil.FindNewAndOldMachineSets(c.next, sets, metav1.NewTime(c.now))
	return current, old
}

// schedules returns the time of a later rollout, if this change sets it or lets it happen.
func (c deploymentChange) schedules() (time.Time, bool) {
	after := c.next.Spec.Rollout.After
	fresh := !after.Equal(&c.old.Spec.Rollout.After) || holdsRollouts(c.old) != nil
	return after.Time, fresh && after.After(c.now) && holdsRollouts(c.next) == nil
}

// holdsRollouts returns the field that keeps a MachineDeployment from replacing its Machines, or nil.
func holdsRollouts(md *clusterv1.MachineDeployment) *field.Path {
	switch {
	case ptr.Deref(md.Spec.Paused, false):
		return field.NewPath("spec", "paused")
	case metav1.HasAnnotation(md.ObjectMeta, clusterv1.PausedAnnotation):
		return field.NewPath("metadata", "annotations").Key(clusterv1.PausedAnnotation)
	case md.Spec.Rollout.Strategy.Type == clusterv1.OnDeleteMachineDeploymentStrategyType:
		return field.NewPath("spec", "rollout", "strategy", "type")
	}
	return nil
}

// rolloutMaxUnavailable is the value as written, so that scaling under a percentage does not change it.
func rolloutMaxUnavailable(md *clusterv1.MachineDeployment) intstr.IntOrString {
	strategy := md.Spec.Rollout.Strategy
	if strategy.Type == clusterv1.OnDeleteMachineDeploymentStrategyType {
		return intstr.IntOrString{}
	}
	return ptr.Deref(strategy.RollingUpdate.MaxUnavailable, intstr.IntOrString{})
}
