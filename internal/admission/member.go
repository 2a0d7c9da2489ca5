package admission

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// member is a Machine with all that belongs to it.
type member struct {
	machine *clusterv1.Machine
	node    *corev1.Node
	// nodeMissing means that the Node is known not to exist, where a nil node may just be unknown.
	nodeMissing bool
	// unlinked means that it is missing only because Cluster API has yet to find it, as after a move.
	unlinked bool
	group    *group
	rules    *rules.Rules
	records  []*rebootv1.MachineReboot
	requests []*Request
	need     detect.Finding
	profile  converge.Finding
	// passes are the unfinished ones whose target and selector hold it.
	passes []*Pass

	// sickness is why it is unavailable apart from any reboot of ours. It is empty if it is not.
	sickness string
	// underWay is for a reboot of ours, and withKured for a holder of kured's lock.
	underWay, withKured bool
	notChecked          []string
	// pods are those of the observed pods that are on its Node.
	pods []*corev1.Pod
	// claims are the PodDisruptionBudgets that its reboot draws on.
	claims      []string
	disruptions map[*disruptionBudget]int32
}

func (m *member) healthy() bool {
	return m.sickness == "" && !m.busy()
}

// busy reports whether the Machine takes a slot.
func (m *member) busy() bool {
	return m.underWay || m.withKured
}

func (m *member) hasNode() bool {
	return !m.nodeMissing && (m.node != nil || m.machine.Status.NodeRef.IsDefined() || m.machine.Status.NodeInfo != nil)
}

func (m *member) nodeInfo() *corev1.NodeSystemInfo {
	return health.NodeInfo(m.machine, m.node)
}

func (m *member) bootID() string {
	return stored.BootID(m.machine, m.nodeInfo().BootID)
}

func (m *member) nodeNotReady() bool {
	if m.node != nil {
		return !health.NodeReady(m.node)
	}
	ready := meta.FindStatusCondition(m.machine.Status.Conditions, clusterv1.MachineNodeReadyCondition)
	return ready != nil && ready.Status != metav1.ConditionTrue
}

func (m *member) diagnose() string {
	conditions := m.machine.Status.Conditions
	switch {
	case !m.machine.DeletionTimestamp.IsZero():
		return "being deleted"
	case health.BeingRemediated(m.machine):
		return "being remediated"
	case meta.IsStatusConditionTrue(conditions, clusterv1.MachineUpdatingCondition):
		return "being updated in place"
	case !m.hasNode():
		return "no Node"
	case m.node != nil && m.node.Spec.Unschedulable:
		return "cordoned"
	case m.nodeNotReady():
		return "Node not Ready"
	case !meta.IsStatusConditionTrue(conditions, clusterv1.MachineAvailableCondition):
		return "not Available"
	case m.group.kind == controlPlane:
		return health.SickComponent(m.machine)
	}
	return ""
}

// working returns the record that is under way, if any. A restore can leave several.
func (m *member) working() *rebootv1.MachineReboot {
	var found *rebootv1.MachineReboot
	for _, r := range m.records {
		switch {
		case !r.Phase().UnderWay():
		case marks.GrantedTo(m.machine, r.Name):
			return r
		case found == nil || r.Name < found.Name:
			found = r
		}
	}
	return found
}

func (m *member) verdict() Verdict {
	v := Verdict{Machine: m.machine, Node: m.node, Outcome: None, Rules: m.rules, Need: m.need, Policies: m.rules.PolicyNames, NotChecked: m.notChecked}
	v.Profile, v.InPlace = m.profile, m.needsNoBoot()
	v.Taint = slices.ContainsFunc(m.passes, func(p *Pass) bool { return p.taints(m) })
	for _, r := range m.requests {
		if r.Record == nil && r.Origin.Kind != "" {
			v.Origins = append(v.Origins, r.Origin)
		}
	}
	request := m.leadingRequest()
	switch working := m.working(); {
	case working != nil:
		v.Outcome, v.Phase, v.Wanted = Rebooting, working.Phase(), m.describe(working, stored.OriginOf(working))
		v.Reason, v.Message = string(v.Phase), "MachineReboot "+working.Name+" is "+string(v.Phase)
	case request != nil && request.Outcome != Rebooting:
		v.Outcome, v.Obstacle, v.Wanted = request.Outcome, request.Obstacle, request.wanted()
	case m.underWay:
		// The grant's record is not among the objects, so the Machine's own condition is all there is.
		if c := meta.FindStatusCondition(m.machine.Status.Conditions, rebootv1.InServiceCondition); c != nil && c.Status == metav1.ConditionFalse {
			v.Phase = rebootv1.Phase(c.Reason)
		}
		v.Outcome, v.Wanted = Rebooting, "A reboot holds a slot for the Machine"
		v.Reason, v.Message = string(cmp.Or(v.Phase, rebootv1.PhasePreparing)), v.Wanted
	}
	v.Concerned = v.Outcome != None || len(m.rules.Policies) > 0 || len(m.records) > 0 || m.profile.Tainted() != ""
	return v
}

// leadingRequest returns the request that has come furthest: one that starts, or else the one that got
// past the most checks.
func (m *member) leadingRequest() *Request {
	if len(m.requests) == 0 {
		return nil
	}
	return slices.MaxFunc(m.requests, func(a, b *Request) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), inQueue(b, a))
	})
}

// skip notes a check that the objects did not allow.
func (m *member) skip(what string) {
	if !slices.Contains(m.notChecked, what) {
		m.notChecked = append(m.notChecked, what)
	}
}

// kubeletSilent tells a kubelet that says it is not Ready, and so may still run a pod, from one that says nothing.
func (m *member) kubeletSilent() bool {
	if m.node != nil {
		return health.KubeletSilent(m.node)
	}
	return !meta.IsStatusConditionFalse(m.machine.Status.Conditions, clusterv1.MachineNodeReadyCondition)
}

func (m *member) failed() bool {
	working := m.working()
	return working != nil && working.Phase() == rebootv1.PhaseFailed
}

func (m *member) paused() bool {
	return metav1.HasAnnotation(m.machine.ObjectMeta, clusterv1.PausedAnnotation)
}

// held words the first hold that applies.
func (m *member) held() string {
	if m.rules.Held != "" || m.node == nil {
		return m.rules.Held
	}
	return rules.Hold(rules.Source{Name: "the Node", Annotations: m.node.Annotations})
}
