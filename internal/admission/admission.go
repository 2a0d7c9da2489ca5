// Package admission decides which Machines of a cluster may start a reboot, and why the others wait.
// The admitter, the webhooks and the plan command all ask it.
package admission

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// Objects is everything about one cluster. Nothing in it is changed.
type Objects struct {
	Cluster *clusterv1.Cluster
	// ControlPlane is nil if there is none, or it was not given.
	ControlPlane *metav1.PartialObjectMetadata
	// ControlPlaneError says why the control plane, and so its annotations, could not be read.
	ControlPlaneError  string
	Machines           []clusterv1.Machine
	MachineDeployments []clusterv1.MachineDeployment
	MachinePools       []clusterv1.MachinePool
	// Policies may be all of the namespace.
	Policies []rebootv1.RebootPolicy
	Reboots  []rebootv1.MachineReboot
	// Passes are the RollingReboots that carry the cluster's label.
	Passes []rebootv1.RollingReboot
	// Profiles may be all HostProfiles of the namespace. ProfilesOff means that the manager applies none.
	Profiles    []rebootv1.HostProfile
	ProfilesOff bool
	// Nodes are matched to Machines by provider ID.
	Nodes []corev1.Node
	// AllNodes means that a Node which is not in Nodes does not exist. Without it, a Machine whose Node is
	// not there goes by its own status and age.
	AllNodes bool
	// Unreachable means that the workload cluster's API server does not answer.
	Unreachable bool
	// Kured is what the workload cluster's DaemonSets show of kured. It is zero while the cluster is unreachable.
	Kured kured.Found
	// Observed is what the gates found in the workload cluster and beyond.
	Observed Observations
	// Fleet is nil if the manager sets no limit on it.
	Fleet *Fleet
}

// Decision is the answer for one cluster.
type Decision struct {
	// Verdicts has one for each Machine, sorted by name.
	Verdicts []Verdict
	// Requests are those that wait to start, in the order of the queue.
	Requests []*Request
	// WakeAt is when the passing of time alone next changes the answer, or ends a Node's protection
	// from the autoscaler. It is zero if it never does.
	WakeAt time.Time
	// Needs is what must be observed for the requests that have come as far as the gates.
	Needs Needs
	// Tally is what the rest of the fleet must know.
	Tally Tally
	// Passes has one for each RollingReboot that is not finished, sorted by name.
	Passes []*Pass

	cluster *cluster
}

// Decide judges every Machine of a cluster.
func Decide(o Objects, now time.Time) Decision {
	c := newCluster(o, now)
	c.surveyPasses()
	queue := c.queue()
	tally := c.tally()
	c.admit(queue)
	tally.Wants = c.wantsSlot

	d := Decision{Verdicts: make([]Verdict, len(c.members)), Requests: queue, Needs: c.needs, Tally: tally, Passes: c.passes, cluster: c}
	for i, m := range c.members {
		m.sumUp(&d.Verdicts[i])
	}
	d.WakeAt = c.wakeAt
	return d
}

// admit goes through the queue once, charging each start to the budget before it judges the next.
func (c *cluster) admit(queue []*Request) {
	// Grants that are written but not confirmed were counted with the rest; each must fit beside the others.
	for _, r := range queue {
		if r.Granted {
			c.setUnderWay(r.member, false)
			r.settle(c.judge(r))
			c.charge(r)
		}
	}

	// Workers must not go on taking turns while a control-plane Machine waits for them, wherever it is in the queue.
	if c.workersUnderWay > 0 {
		c.controlPlaneIsNext = slices.ContainsFunc(queue, c.waitsOnlyForWorkers)
	}
	for _, r := range queue {
		switch {
		case r.Granted:
		case r.member.underWay && r.followsAnother():
			r.settle(cmp.Or(c.judgeAllButBudget(r), exhausted("The Machine is finishing a reboot, and this request is for the boot after it", "")))
		case r.member.underWay && r.member.updatingInPlace:
			r.settle(cmp.Or(c.judgeAllButBudget(r), exhausted("The Machine is being updated in place, and this request comes after that", "")))
		case r.member.underWay:
			r.Outcome, r.Message = Rebooting, "Another request is rebooting the Machine, and this one succeeds with it"
		default:
			c.controlPlaneIsNext = c.controlPlaneIsNext || c.waitsOnlyForWorkers(r)
			if r.settle(c.judge(r)); r.Outcome == Start {
				c.charge(r)
				c.wantsSlot = true
			}
		}
	}
}

func (c *cluster) wake(at time.Time) {
	if !at.IsZero() && at.After(c.now) {
		c.wakeAt = rules.Earliest(c.wakeAt, at)
	}
}
