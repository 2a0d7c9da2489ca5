package admission

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// cluster is Objects joined up, with the running count of one pass.
type cluster struct {
	Objects
	now     time.Time
	members []*member
	groups  map[groupKey]*group
	// controlPlane is nil if it has no Machine.
	controlPlane *group
	records      []record
	passes       []*Pass
	// requests is where the members' requests lie, so that each is no allocation of its own.
	requests []Request

	book     *rules.Book
	profiles *converge.Book
	// noProfile stands for each Machine that no HostProfile concerns.
	noProfile converge.Finding
	// failures are as stored on the Cluster, unless failuresDamage says why they cannot be read.
	failures       stored.Failures
	failuresDamage string
	// paused and stopped are messages, empty unless Cluster API's pause, or the fleet's failures, stop everything.
	paused, stopped string
	lastStart       time.Time

	// contenders counts the groups of workers that have a request, or a reboot under way.
	contenders int
	// controlPlaneIsNext stops new workers from starting.
	controlPlaneIsNext bool
	gates              map[gateKey]*gateResult
	wakeAt             time.Time
	needs              Needs
	// wantsSlot means that a request starts.
	wantsSlot bool

	// kuredTakesAll stands in the way of every start, if it blocks. kuredHolds ends each message about a full budget.
	kuredTakesAll Obstacle
	kuredHolds    string

	// limit is nil if no policy gives one for the cluster as a whole.
	limit   *clusterLimit
	vacant  vacancies
	domains []*domains
	budgets disruptionBudgets

	// busy are the Machines that take slots, with those that start in this pass, and sick those with a sickness.
	// Both are in order.
	busy, sick []*member
	all        headcount
	// unavailable is the sum over the groups. workersUnderWay leaves out Failed ones, which may never finish.
	unavailable, workersUnderWay int
	worded                       wording
}

// wording is worked out once for each count, not once for each Machine that waits. What is empty has yet to be.
type wording struct {
	holders        string
	fleet, cluster Obstacle
	domains        map[domainKey]Obstacle
}

func newCluster(o Objects, now time.Time) *cluster {
	if o.Cluster == nil {
		o.Cluster = &clusterv1.Cluster{}
	}
	c := &cluster{
		Objects: o, now: now, members: sortMembers(o.Machines), groups: map[groupKey]*group{}, gates: map[gateKey]*gateResult{},
		book: rules.NewBook(o.Cluster, o.Policies, now), profiles: converge.NewBook(o.Profiles, now),
		paused: Paused(o.Cluster, nil), stopped: o.Fleet.stopped(),
	}
	c.profiles.Off = o.ProfilesOff
	c.readFailures()
	c.findPasses()
	c.placeRecords()
	nodes := indexNodes(o.Nodes)
	for _, m := range c.members {
		c.examine(m, nodes)
	}
	for _, g := range c.groups {
		if g.sumUp(); g.contends && g.kind != controlPlane {
			c.contenders++
		}
	}
	c.controlPlane = c.groups[groupKey{kind: controlPlane}]
	c.findVacancies()
	c.placeKured()
	c.placePods()
	c.findLimit()
	c.findDomains()
	c.countAll()
	return c
}

// examine reads all that a pass needs of a Machine, its Node and its records. A large cluster's objects are too
// many for the processor's caches, so the later steps keep to what is noted here.
func (c *cluster) examine(m *member, nodes nodeIndex) {
	var exists bool
	m.node, exists = nodes.of(m.machine, c.AllNodes)
	m.nodeMissing = m.node == nil && c.AllNodes
	m.unlinked = m.nodeMissing && exists
	m.group = c.groupOf(m.machine)
	m.rules = c.book.For(m.machine, m.group.owner)
	m.readMachine(c.now)
	m.findWorking()
	m.profile = c.assessProfiles(m)
	c.joinPasses(m)
	c.findRequests(m)
	m.group.enrol(m, c.now)
	c.wake(m.rules.NextTrigger)
	c.wake(m.need.Changes)
	c.wake(m.profile.Changes)
	c.wake(stored.BorrowedOf(m.node).Until)
}

// member returns nil if there is no Machine of that name.
func (c *cluster) member(name string) *member {
	if i, found := slices.BinarySearchFunc(c.members, name, func(m *member, name string) int { return cmp.Compare(m.name, name) }); found {
		return c.members[i]
	}
	return nil
}

const machinePaused = "The Machine is paused"

// Paused words Cluster API's pause of a Cluster or one of its Machines, which may be nil. It is empty if
// neither is paused.
func Paused(cluster *clusterv1.Cluster, machine *clusterv1.Machine) string {
	switch {
	case (cluster.Spec.Paused != nil && *cluster.Spec.Paused) || metav1.HasAnnotation(cluster.ObjectMeta, clusterv1.PausedAnnotation):
		return "Cluster " + cluster.Name + " is paused"
	case machine != nil && metav1.HasAnnotation(machine.ObjectMeta, clusterv1.PausedAnnotation):
		return machinePaused
	}
	return ""
}
