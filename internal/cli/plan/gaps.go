package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// decide is admission.Decide, with account taken of the objects that the input lacks.
func (c *Cluster) decide(objects admission.Objects, now time.Time, assumed time.Duration) []Row {
	var doubtful []string
	if c.standIn {
		objects.Policies, doubtful = c.sortOutPolicies()
	}
	decision := admission.Decide(objects, now)
	verdicts, turns := decision.Verdicts, decision.Forecast(assumed)
	rows := make([]Row, len(verdicts))
	// Any Node counts, since a cordon on one takes a slot from the others.
	lacksNodes := slices.ContainsFunc(verdicts, func(v admission.Verdict) bool {
		return v.Node == nil && v.Machine.Status.NodeRef.IsDefined()
	})
	for i := range verdicts {
		v := &verdicts[i]
		if len(doubtful) > 0 && anyPolicyCouldChange(v) {
			v.Outcome, v.Obstacle = admission.Wait, admission.Obstacle{
				Reason: rebootv1.InvalidPolicyReason,
				Message: fmt.Sprintf("The clusterSelector of RebootPolicy %s cannot be judged without Cluster %s; add it to the input",
					prose.Names(doubtful), c.Cluster.Name),
			}
			delete(turns, v.Machine.Name)
		}
		if v.Outcome != admission.Rebooting {
			v.NotChecked = slices.Concat(v.NotChecked, c.gaps(v, lacksNodes))
		}
		rows[i] = Row{Verdict: *v, Turn: turns[v.Machine.Name]}
	}
	return rows
}

// sortOutPolicies sets apart those that may or may not apply, depending on the Cluster's labels.
// One Machine that such a policy selects is enough to put all in doubt: they share budgets and turns.
func (c *Cluster) sortOutPolicies() (certain []rebootv1.RebootPolicy, doubtful []string) {
	for _, policy := range c.Policies {
		if s := policy.Spec.ClusterSelector; s == nil || len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
			certain = append(certain, policy)
			continue
		}
		policy.Spec.ClusterSelector = nil
		compiled, _ := rules.Compile(&policy)
		if slices.ContainsFunc(c.Machines, func(m clusterv1.Machine) bool { return compiled.Selects(c.Cluster, &m) }) {
			doubtful = append(doubtful, policy.Name)
		}
	}
	return certain, doubtful
}

func anyPolicyCouldChange(v *admission.Verdict) bool {
	settled := []string{rebootv1.PausedReason, rebootv1.HeldReason, rebootv1.InvalidPolicyReason}
	return v.Outcome == admission.Start || v.Outcome == admission.Wait && !slices.Contains(settled, v.Reason)
}

// gaps names the objects that bear on a verdict and are not in the input.
func (c *Cluster) gaps(v *admission.Verdict, lacksNodes bool) []string {
	var gaps []string
	cause := "missing from the input"
	if c.Live {
		cause = "not found, or not readable"
	}
	missing := func(what, object string) {
		gaps = append(gaps, fmt.Sprintf("%s of %s (%s)", what, object, cause))
	}
	if c.standIn {
		missing("pause and annotations", "Cluster "+c.Cluster.Name)
	}
	if name := admission.DeploymentOf(v.Machine); name != "" && admission.Named(c.MachineDeployments, name) == nil {
		missing("size, rollout and annotations", "MachineDeployment "+name)
	}
	if name := admission.PoolOf(v.Machine); name != "" && admission.Named(c.MachinePools, name) == nil {
		missing("size and annotations", "MachinePool "+name)
	}
	if health.InControlPlane(v.Machine) && c.ControlPlane == nil && (c.standIn || c.controlPlaneRef().Name != "") {
		missing("annotations", "the control plane")
	}
	for _, name := range c.lackedProfiles(v) {
		missing("pause and failures", "HostProfile "+prose.Text(name))
	}
	for _, name := range c.draftsFor(v.Machine) {
		gaps = append(gaps, "what the draft HostProfile "+prose.Text(name)+" would change (only a manager works that out)")
	}
	if v.Outcome != admission.None && c.Live {
		gaps = append(gaps, "PodDisruptionBudgets and the fleet's limits (only the manager sees them)")
	}
	if v.Outcome != admission.None && c.Kured.Unseen != "" {
		gaps = append(gaps, "kured's lock ("+c.Kured.Unseen+")")
	}
	if v.Outcome != admission.None && lacksNodes {
		cause = cmp.Or(c.NoNodes, cause)
		missing("cordons and holds", "Nodes")
	}
	return gaps
}
