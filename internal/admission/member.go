package admission

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// member is a Machine with all that belongs to it.
type member struct {
	// index is its place among the cluster's members, which are sorted by name.
	index   int
	name    string
	machine *clusterv1.Machine
	node    *corev1.Node
	// nodeMissing means that the Node is known not to exist, where a nil node may just be unknown.
	nodeMissing bool
	// unlinked means that it is missing only because Cluster API has yet to find it, as after a move.
	unlinked bool
	group    *group
	rules    *rules.Rules
	records  []*record
	// working is the record that is under way, if any.
	working  *record
	requests []*Request
	need     detect.Finding
	profile  *converge.Finding
	// bootID is empty if it is not known.
	bootID string
	// last is zero, with lastDamage to say why, if it cannot be read.
	last       stored.LastBoot
	lastDamage string
	// passes are the unfinished ones whose target and selector hold it.
	passes []*Pass

	// sickness is why it is unavailable apart from any reboot of ours. It is empty if it is not.
	sickness string
	// underWay is for a reboot of ours, and withKured for a holder of kured's lock.
	underWay, withKured bool
	// updatingInPlace means that the record under way ends no boot, and so serves no other request.
	updatingInPlace bool
	// remediated means that it has been handed to remediation, or is about to be replaced.
	remediated bool
	// paused is by its own annotation. markedForDeletion means that a scale-down or a rollout takes it first.
	paused, markedForDeletion bool
	notChecked                []string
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

func (m *member) nodeNotReady() bool {
	if m.node != nil {
		return !health.NodeReady(m.node)
	}
	ready := meta.FindStatusCondition(m.machine.Status.Conditions, clusterv1.MachineNodeReadyCondition)
	return ready != nil && ready.Status != metav1.ConditionTrue
}

// readMachine notes what the Machine and its Node say of themselves.
func (m *member) readMachine(now time.Time) {
	var err error
	if m.last, err = stored.LastBootOf(m.machine); err != nil {
		m.lastDamage = UnknownPast(err)
	}
	m.need = detect.Assess(detect.Subject{Machine: m.machine, Node: m.node, Rules: m.rules, Now: now})
	m.remediated = health.BeingRemediated(m.machine)
	m.bootID, m.sickness = stored.BootID(m.machine, m.nodeInfo().BootID), m.diagnose()
	_, m.paused = m.machine.Annotations[clusterv1.PausedAnnotation]
	_, m.markedForDeletion = m.machine.Annotations[clusterv1.DeleteMachineAnnotation]
}

// UnknownPast words the damage to an annotation in which a Machine keeps what has been done to it.
func UnknownPast(damage error) string {
	return "The Machine's past is unknown until its damaged annotation is removed: " + prose.Text(damage.Error())
}

func (m *member) diagnose() string {
	switch {
	case !m.machine.DeletionTimestamp.IsZero():
		return "being deleted"
	case m.remediated:
		return "being remediated"
	case updatedByClusterAPI(m):
		return "being updated in place"
	case !m.hasNode():
		return "no Node"
	case m.node != nil && m.node.Spec.Unschedulable:
		return "cordoned"
	case m.nodeNotReady():
		return "Node not Ready"
	case !health.Shows(m.machine, clusterv1.MachineAvailableCondition, metav1.ConditionTrue):
		return "not Available"
	case m.group.kind == controlPlane:
		return health.SickComponent(m.machine)
	}
	return ""
}

// findWorking prefers the record that the Machine's slot is for, since a restore can leave several under way.
func (m *member) findWorking() {
	for _, r := range m.records {
		if !r.phase.UnderWay() {
			continue
		}
		if marks.GrantedTo(m.machine, r.Name) {
			m.working = r
			break
		}
		if m.working == nil || r.Name < m.working.Name {
			m.working = r
		}
	}
	if m.underWay = m.working != nil || marks.Granted(m.machine); m.working != nil {
		progress, _ := stored.ProgressOf(m.working.MachineReboot)
		m.claims = progress.Attempt.Budgets
		m.updatingInPlace = m.working.origin.Kind == rebootv1.TriggerHostProfile && progress.Attempt.Action != ""
	}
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
	ready := meta.FindStatusCondition(m.machine.Status.Conditions, clusterv1.MachineNodeReadyCondition)
	return ready == nil || ready.Status == metav1.ConditionUnknown
}

func (m *member) failed() bool {
	return m.working != nil && m.working.phase == rebootv1.PhaseFailed
}

// held words the first hold that applies.
func (m *member) held() string {
	if m.rules.Held != "" || m.node == nil {
		return m.rules.Held
	}
	return rules.Hold(rules.Source{Name: "the Node", Annotations: m.node.Annotations})
}
