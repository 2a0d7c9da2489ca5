package admission_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

// managed is several clusters under one manager.
type managed struct {
	clusters map[string]*fleet
	limits   admission.FleetLimits
	starts   int
}

func newManaged(limits admission.FleetLimits, size int, names ...string) *managed {
	e := &managed{clusters: map[string]*fleet{}, limits: limits}
	for _, name := range names {
		f := newFleet().addDeployment("md", size)
		f.limit("100%")
		trigger(f.Cluster, anHourAgo)
		e.clusters[name] = f
	}
	return e
}

// share tells each cluster what the others leave to it.
func (e *managed) share() {
	tallies := map[string]admission.Tally{}
	for name, f := range e.clusters {
		f.Fleet = nil
		tallies[name] = f.decide().Tally
	}
	for name, f := range e.clusters {
		f.Fleet = admission.FleetFor(name, tallies, e.limits)
	}
}

// begin has all clusters start what they may at the same moment, and returns it as cluster/machine.
func (e *managed) begin() []string {
	e.share()
	var begun []string
	for _, name := range slices.Sorted(maps.Keys(e.clusters)) {
		f := e.clusters[name]
		for _, machine := range f.begin() {
			e.starts++
			f.request("past").Status = rebootv1.MachineRebootStatus{Phase: "Succeeded", StartedAt: new(metav1.NewTime(longAgo.Add(time.Duration(e.starts) * time.Second)))}
			begun = append(begun, name+"/"+machine)
		}
	}
	e.share()
	return begun
}

// finish takes a name that begin has returned.
func (e *managed) finish(begun string) {
	e.clusters[begun[:1]].finish(begun[2:])
}

var _ = Describe("The fleet's limit", func() {
	It("is shared evenly, whichever cluster asks first", func() {
		Expect(newManaged(admission.FleetLimits{MaxUnavailable: 4}, 5, "a", "b", "c").begin()).To(Equal([]string{"a/md-1", "a/md-2", "b/md-1", "c/md-1"}))
	})

	It("goes round the clusters, and tells the Machines that wait the same throughout", func() {
		e := newManaged(admission.FleetLimits{MaxUnavailable: 1}, 3, "a", "b", "c")
		var order []string
		for range 6 {
			begun := e.begin()
			Expect(e.clusters["a"].verdict("md-3").Message).To(ContainSubstring("--fleet-max-unavailable is 1"))
			order = append(order, begun...)
			e.finish(begun[0])
		}
		Expect(order).To(Equal([]string{"a/md-1", "b/md-1", "c/md-1", "a/md-2", "b/md-2", "c/md-2"}))
	})

	It("keeps nothing for a cluster that could not use it", func() {
		e := newManaged(admission.FleetLimits{MaxUnavailable: 2}, 3, "a", "b")
		e.clusters["a"].policy(spec{Windows: []string{"Sun"}})
		Expect(e.begin()).To(Equal([]string{"b/md-1", "b/md-2"}))
	})

	It("counts Machines that are down for other causes, and says where", func() {
		e := newManaged(admission.FleetLimits{MaxUnavailable: 1}, 3, "a", "b")
		e.clusters["a"].loseNode("md-1")
		Expect(e.begin()).To(BeEmpty())
		Expect(e.clusters["b"].verdict("md-1")).To(waitAs("BudgetExhausted", "unavailable in a"))
	})

	It("confirms neither of two grants that raced for the last slot", func() {
		e := newManaged(admission.FleetLimits{MaxUnavailable: 1}, 1, "a", "b")
		for _, f := range e.clusters {
			delete(f.Cluster.Annotations, rebootv1.RequestedAtAnnotation)
			f.grant("md-1")
		}
		Expect(e.begin()).To(BeEmpty())
	})

	It("on failures stops every cluster, until they are acknowledged", func() {
		e := newManaged(admission.FleetLimits{MaxFailures: 2}, 1, "a", "b", "c")
		e.clusters["a"].failedAt(anHourAgo, "old")
		e.clusters["b"].failedAt(anHourAgo, "old")
		Expect(e.begin()).To(BeEmpty())
		Expect(e.clusters["c"].verdict("md-1")).To(waitAs("TooManyFailures", "--fleet-max-failures", rebootv1.FailuresAcknowledgedAtAnnotation, "a, b"))
		acknowledge(e.clusters["a"].Cluster, now)
		Expect(e.begin()).To(HaveLen(3))
	})
})

// plan is the limits of one cluster of a random estate. Zero means that there is none.
type plan struct {
	perGroup, perCluster int
	racks                bool
}

func drawCluster(t *rapid.T) (*fleet, plan) {
	f := newFleet().addControlPlane(3).addDeployment("a", rapid.IntRange(1, 4).Draw(t, "a")).addPool("b", rapid.IntRange(0, 3).Draw(t, "b"))
	p := plan{rapid.IntRange(1, 3).Draw(t, "perGroup"), rapid.IntRange(0, 4).Draw(t, "perCluster"), rapid.Bool().Draw(t, "racks")}
	f.limit(fmt.Sprint(p.perGroup))
	if p.perCluster > 0 {
		f.clusterLimit(fmt.Sprint(p.perCluster))
	}
	if p.racks {
		f.racks(rapid.SliceOfN(rapid.SampledFrom([]string{"x", "y", "z"}), 1, 4).Draw(t, "names")...)
	}
	for i := range f.Machines {
		trigger(&f.Machines[i], now.Add(-time.Duration(rapid.IntRange(1, 3).Draw(t, "waited"))*time.Minute))
	}
	return f, p
}

func (p plan) check(g Gomega, f *fleet) {
	groups, racks, all := map[string]int{}, map[string]bool{}, 0
	for _, m := range f.Machines {
		if m.Labels[rebootv1.InProgressLabel] != "" {
			groups[m.Labels["group"]]++
			racks[f.node(m.Name).Labels["rack"]] = true
			all++
		}
	}
	g.Expect(max(groups["a"], groups["b"])).To(BeNumerically("<=", p.perGroup))
	g.Expect(groups[controlPlane] == 0 || all == 1).To(BeTrue(), "a control-plane Machine goes alone")
	g.Expect(all <= p.perCluster || (p.perCluster == 0 && len(groups) == 1)).To(BeTrue(), "%v is past the cluster's limit", groups)
	g.Expect(len(racks)).To(BeNumerically("<=", 1))
}

var _ = It("In any estate every Machine has its turn, and no limit is ever passed", func() {
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		g, plans, left := NewWithT(t), map[string]plan{}, 0
		e := newManaged(admission.FleetLimits{MaxUnavailable: rapid.IntRange(0, 4).Draw(t, "fleet")}, 0)
		for _, name := range []string{"a", "b"}[:rapid.IntRange(1, 2).Draw(t, "clusters")] {
			e.clusters[name], plans[name] = drawCluster(t)
			left += len(e.clusters[name].Machines)
		}
		var busy []string
		for ; left > 0; left-- {
			busy = append(busy, e.begin()...)
			g.Expect(busy).NotTo(BeEmpty(), "nothing goes on, with %d Machines left", left)
			g.Expect(e.limits.MaxUnavailable == 0 || len(busy) <= e.limits.MaxUnavailable).To(BeTrue(), "%v is past the fleet's limit", busy)
			for name, p := range plans {
				p.check(g, e.clusters[name])
			}
			i := rapid.IntRange(0, len(busy)-1).Draw(t, "done")
			e.finish(busy[i])
			busy = slices.Delete(busy, i, i+1)
		}
		g.Expect(e.begin()).To(BeEmpty())
	})
})
