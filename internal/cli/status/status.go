// Package status sums up what the manager reports of Machines and passes.
package status

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/plan"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
)

// The states of a Machine.
const (
	Failed   = "Failed"
	UnderWay = "UnderWay"
	Waiting  = "Waiting"
	// Needed means that a need has been found, and nothing asks for the reboot.
	Needed = "Needed"
	// Unknown means that detection is on and has no answer.
	Unknown  = "Unknown"
	UpToDate = "UpToDate"
	// Unchecked means that nothing asks for a reboot, and nothing looks for a need.
	Unchecked = "Unchecked"
)

// notReportedReason stands in where the manager's conditions have yet to show a request.
const notReportedReason = "NotReported"

// Machine is how one Machine stands.
type Machine struct {
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	Name      string `json:"name"`
	Group     string `json:"group,omitempty"`
	Node      string `json:"node,omitempty"`
	Kernel    string `json:"kernel,omitempty"`
	State     string `json:"state"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
	// Wanted says what asks for the reboot.
	Wanted string `json:"wanted,omitempty"`
	// Until is when the wait ends, if that is known.
	Until time.Time `json:"until,omitzero"`
	// Policies is empty if none covers it.
	Policies []string `json:"policies"`
	Requests []string `json:"requests,omitempty"`
	// InPlace means that only a change of its HostProfiles waits or is under way, and that this ends no boot.
	InPlace bool `json:"inPlace,omitempty"`
	// HostProfiles is absent if none concerns it.
	HostProfiles Profiles `json:"hostProfiles,omitzero"`
}

// Profiles is a Machine's condition HostProfileUpToDate.
type Profiles struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// ProfilesOf is zero if the Machine lacks the condition.
func ProfilesOf(machine *clusterv1.Machine) Profiles {
	c := plan.Condition(machine.Status.Conditions, rebootv1.HostProfileUpToDateCondition)
	return Profiles{c.Reason, c.Message}
}

// Quiet reports whether there is nothing to act on or wait for.
func (p Profiles) Quiet() bool {
	return p.Reason == "" || p.Reason == rebootv1.UpToDateReason
}

// MachineOf goes by the manager's conditions. The verdict gives only the policies, and shows a request that the
// manager has not reported on. The records may be those of any Machines in its namespace.
func MachineOf(v admission.Verdict, records []rebootv1.MachineReboot) Machine {
	machine := v.Machine
	m := Machine{
		Namespace: machine.Namespace, Cluster: machine.Spec.ClusterName, Name: machine.Name, Group: plan.GroupOf(machine),
		Node: machine.Status.NodeRef.Name, Policies: append([]string{}, v.Policies...), InPlace: v.InPlace, HostProfiles: ProfilesOf(machine),
	}
	if info := machine.Status.NodeInfo; info != nil {
		m.Kernel = info.KernelVersion
	}
	m.readConditions(machine, v)
	for i := range records {
		if record := &records[i]; record.Spec.MachineName == m.Name && !record.Phase().Finished() {
			m.readRecord(record)
		}
	}
	if v.InPlace {
		m.Wanted, m.Message = v.Wanted, plan.MarkInPlace(v, m.Message)
	}
	return m
}

func (m *Machine) readConditions(machine *clusterv1.Machine, v admission.Verdict) {
	conditions := machine.Status.Conditions
	boot, allowed := plan.Condition(conditions, rebootv1.BootUpToDateCondition), plan.Condition(conditions, rebootv1.RebootAllowedCondition)
	service := plan.Condition(conditions, rebootv1.InServiceCondition)
	say := func(state string, c metav1.Condition) { m.State, m.Reason, m.Message = state, c.Reason, c.Message }
	if boot.Status == metav1.ConditionFalse {
		m.Wanted = boot.Message
	}
	switch {
	case service.Status == metav1.ConditionFalse && service.Reason == string(rebootv1.PhaseFailed):
		say(Failed, service)
	case service.Status == metav1.ConditionFalse:
		say(UnderWay, service)
	case allowed.Status == metav1.ConditionFalse:
		say(Waiting, allowed)
	case allowed.Status == metav1.ConditionTrue:
		say(Waiting, metav1.Condition{Reason: allowed.Reason, Message: "About to start"})
	// The manager reports this on the pass, and never on its Machines.
	case plan.Deferred(v):
		say(Waiting, metav1.Condition{Reason: v.Reason, Message: v.Message})
	case boot.Status == metav1.ConditionFalse && !v.InPlace:
		say(Needed, boot)
	case v.Outcome != admission.None:
		m.Wanted = v.Wanted
		say(Waiting, metav1.Condition{Reason: notReportedReason, Message: "The manager has yet to report on it; if this lasts, see whether the manager runs"})
	case boot.Status == metav1.ConditionTrue:
		say(UpToDate, boot)
	case boot.Status == metav1.ConditionUnknown && boot.Reason != rebootv1.DetectionOffReason:
		say(Unknown, boot)
	case v.Rules.Settings.Detection != nil:
		say(Unknown, metav1.Condition{Reason: notReportedReason, Message: "The manager has yet to report what detection finds"})
	default:
		say(Unchecked, metav1.Condition{Reason: rebootv1.DetectionOffReason, Message: v.Need.Words()})
	}
}

// readRecord adds what a Machine's conditions leave out so that they change less often.
func (m *Machine) readRecord(record *rebootv1.MachineReboot) {
	m.Requests = append(m.Requests, record.Name)
	switch ready := plan.Ready(record.Status.Conditions); {
	case record.Status.Phase.UnderWay() && string(record.Status.Phase) == m.Reason:
		m.Message = cmp.Or(ready.Message, m.Message)
	case m.State == Waiting && ready.Reason == m.Reason && record.Status.WaitingUntil != nil:
		m.Until = record.Status.WaitingUntil.UTC()
	}
}

// Quiet reports whether there is nothing about the Machine to act on or wait for.
func (m Machine) Quiet() bool {
	return m.State == UpToDate || m.State == Unchecked
}

// Cluster counts the Machines of one.
type Cluster struct {
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Machines  int            `json:"machines"`
	States    map[string]int `json:"states"`
	// Uncovered names the Machines that no policy selects.
	Uncovered []string `json:"uncovered"`
	// Holds words each hold and pause on it, or on a part of it other than a Node.
	Holds []string `json:"holds"`
	// Kured is the manager's word that kured still runs there.
	Kured string `json:"kured,omitempty"`
}

// Pass is how one RollingReboot stands.
type Pass struct {
	Namespace       string                  `json:"namespace"`
	Cluster         string                  `json:"cluster"`
	Name            string                  `json:"name"`
	Target          rebootv1.RollingTarget  `json:"target"`
	Phase           rebootv1.RollingPhase   `json:"phase"`
	Reason          string                  `json:"reason"`
	Message         string                  `json:"message"`
	RequestedBy     string                  `json:"requestedBy,omitempty"`
	Machines        *rebootv1.RollingCounts `json:"machines,omitempty"`
	EstimatedFinish *metav1.Time            `json:"estimatedFinish,omitempty"`
}

// Report is all that the command status says.
type Report struct {
	Clusters []Cluster `json:"clusters"`
	Machines []Machine `json:"machines"`
	Passes   []Pass    `json:"passes"`
}

// recent is how long a pass stays in the report after it has ended.
const recent = 24 * time.Hour

// Of reports on the Machines that wanted picks, and on all passes that are unfinished or recent.
func Of(clusters []*plan.Cluster, passes []rebootv1.RollingReboot, wanted func(*clusterv1.Machine) bool, now time.Time) Report {
	report := Report{Clusters: []Cluster{}, Machines: []Machine{}, Passes: []Pass{}}
	for _, c := range clusters {
		report.addCluster(c, wanted, now)
	}
	for i := range passes {
		p := &passes[i]
		if ended := p.Status.FinishedAt; ended != nil && now.Sub(ended.Time) > recent {
			continue
		}
		ready := plan.Ready(p.Status.Conditions)
		report.Passes = append(report.Passes, Pass{
			p.Namespace, target.OfPass(p).Cluster, p.Name, p.Spec.Target, p.Phase(), cmp.Or(ready.Reason, notReportedReason), ready.Message,
			p.Spec.RequestedBy, p.Status.Machines, p.Status.EstimatedFinish,
		})
	}
	return report
}

func (r *Report) addCluster(c *plan.Cluster, wanted func(*clusterv1.Machine) bool, now time.Time) {
	if !slices.ContainsFunc(c.Machines, func(m clusterv1.Machine) bool { return wanted(&m) }) {
		return
	}
	records := map[string][]rebootv1.MachineReboot{}
	for _, record := range c.Reboots {
		records[record.Spec.MachineName] = append(records[record.Spec.MachineName], record)
	}
	sum := Cluster{Namespace: c.Cluster.Namespace, Name: c.Cluster.Name, States: map[string]int{}, Uncovered: []string{}, Holds: append([]string{}, c.Holds(wanted, now)...)}
	sum.Kured = plan.Condition(c.Cluster.Status.Conditions, rebootv1.KuredAbsentCondition).Message
	for _, v := range admission.Decide(c.Objects, now).Verdicts {
		if !wanted(v.Machine) {
			continue
		}
		m := MachineOf(v, records[v.Machine.Name])
		r.Machines = append(r.Machines, m)
		sum.Machines++
		sum.States[m.State]++
		if len(m.Policies) == 0 {
			sum.Uncovered = append(sum.Uncovered, m.Name)
		}
	}
	r.Clusters = append(r.Clusters, sum)
}
