package webhooks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	admit "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// maxOpeningsTried bounds the search for a time at which the windows of all Machines are open.
const maxOpeningsTried = 100

// rolloutBounds is what the policies allow the rollouts of one MachineDeployment.
type rolloutBounds struct {
	cluster    *clusterv1.Cluster
	policies   []rebootv1.RebootPolicy
	deployment *clusterv1.MachineDeployment
	machines   []clusterv1.Machine
}

// enforcedAt returns the distinct rules of the Machines that an enforcing policy selects.
func (b rolloutBounds) enforcedAt(at time.Time) []*rules.Rules {
	book := rules.NewBook(b.cluster, b.policies, at)
	member := futureMachine(clusterv1.ObjectMeta{}, deploymentMembers(b.cluster.Name, b.deployment.Name))
	owner := admit.Owner(admit.Objects{Cluster: b.cluster, MachineDeployments: []clusterv1.MachineDeployment{*b.deployment}}, &member)
	var found []*rules.Rules
	for i := range b.machines {
		if r := book.For(&b.machines[i], owner); len(enforcers(r)) > 0 && !slices.Contains(found, r) {
			found = append(found, r)
		}
	}
	return found
}

func enforcers(r *rules.Rules) []*rules.Policy {
	return slices.DeleteFunc(slices.Clone(r.Policies), func(p *rules.Policy) bool { return p.Spec.Rollouts != rebootv1.RolloutsEnforceWindows })
}

// closedAt says why no rollout may start at a time, and when one may. It is empty if one may then.
func (b rolloutBounds) closedAt(at time.Time) string {
	r, opening := b.firstClosed(at)
	if r == nil {
		return ""
	}
	message := fmt.Sprintf("RebootPolicy %s has rollouts: EnforceWindows. %s", enforcers(r)[0].Name, opening.Message)
	switch together := b.nextOpen(opening.Until); {
	case together.Equal(opening.Until):
		return message
	case together.IsZero():
		return message + ", but the windows of the other Machines are not open with it"
	default:
		return message + ", and the first that is open for all the Machines at " + prose.Time(together)
	}
}

// firstClosed counts rules that cannot be read as closed, since their window is not known.
func (b rolloutBounds) firstClosed(at time.Time) (*rules.Rules, rules.Opening) {
	for _, r := range b.enforcedAt(at) {
		if r.Invalid != "" {
			return r, rules.Opening{Message: r.Invalid}
		}
		if opening := r.Opening(rules.Exemption{}, 0); opening.Reason != "" {
			return r, opening
		}
	}
	return nil, rules.Opening{}
}

// nextOpen returns the first time from then on that is open for all the Machines, or zero if it finds none.
func (b rolloutBounds) nextOpen(from time.Time) time.Time {
	for tries := 0; tries < maxOpeningsTried && !from.IsZero(); tries++ {
		closed, opening := b.firstClosed(from)
		if closed == nil {
			return from
		}
		from = opening.Until
	}
	return time.Time{}
}

// exceededBy says which policy allows fewer unavailable Machines than a rollout would. It is empty if none does.
func (b rolloutBounds) exceededBy(wanted intstr.IntOrString, replicas int32) string {
	for _, r := range b.enforcedAt(time.Now()) {
		for _, p := range enforcers(r) {
			if p.Limit == nil {
				continue
			}
			size, measure := int(replicas), fmt.Sprintf(" with %d replicas", replicas)
			// Like is compared with like, whatever the group's size is today.
			if strings.HasSuffix(wanted.String(), "%") == strings.HasSuffix(p.Limit.String(), "%") {
				size, measure = 100, ""
			}
			// A value that cannot be read is Cluster API's to refuse.
			if count, err := intstr.GetScaledValueFromIntOrPercent(&wanted, size, false); err == nil && count > p.Limit.Of(size) {
				return fmt.Sprintf("%s is%s above the maxUnavailable of %s in RebootPolicy %s, which has rollouts: EnforceWindows. Lower it, or raise the policy's",
					wanted.String(), measure, p.Limit, p.Name)
			}
		}
	}
	return ""
}
