package admission_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
)

// sample is a random fleet, with what its maker knows of it. The checks go by this, not by the package's reading.
type sample struct {
	*fleet
	groups []*sampleGroup
}

type sampleGroup struct {
	name        string
	size, limit int
	// These are sets of Machines.
	sick, busy, failed, barred, asked map[string]bool
}

func drawSample(t *rapid.T) sample {
	s := sample{fleet: newFleet()}
	adders := map[string]func(int){
		controlPlane: func(n int) { s.addControlPlane(n) },
		"a":          func(n int) { s.addDeployment("a", n) },
		"b":          func(n int) { s.addPool("b", n) },
		"c":          func(n int) { s.addMachines("c", n, nil) },
	}
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", controlPlane, "b", "c"}), 1, 4, rapid.ID).Draw(t, "groups") {
		g := &sampleGroup{
			name: name, size: rapid.SampledFrom([]int{3, 5, 8, 1, 2}).Draw(t, "size"),
			sick: map[string]bool{}, busy: map[string]bool{}, failed: map[string]bool{}, barred: map[string]bool{}, asked: map[string]bool{},
		}
		adders[name](g.size)
		s.drawLimits(t, g)
		for i := range g.size {
			s.drawMachine(t, g, fmt.Sprintf("%s-%d", name, i+1))
		}
		s.groups = append(s.groups, g)
	}
	return s
}

func (s sample) drawLimits(t *rapid.T, g *sampleGroup) {
	meaning := map[string]int{"0": 0, "1": 1, "2": 2, "4": 4, "30%": max(1, g.size*3/10), "100%": g.size}
	var limits []int
	for _, text := range rapid.SliceOfN(rapid.SampledFrom([]string{"2", "4", "30%", "100%", "1", "0"}), 0, 2).Draw(t, "limits") {
		s.policy(spec{MaxUnavailable: new(intstr.Parse(text)), MachineSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"group": g.name}}})
		limits = append(limits, meaning[text])
	}
	if g.name == controlPlane || len(limits) == 0 {
		limits = append(limits, 1)
	}
	g.limit = slices.Min(limits)
}

func (s sample) drawMachine(t *rapid.T, g *sampleGroup, name string) {
	// The remainder undoes the generator's taste for small numbers.
	switch rapid.IntRange(0, 1<<20).Draw(t, name) % 32 {
	case 26:
		s.sicken(name)
		g.sick[name] = true
	case 27:
		s.node(name).Spec.Unschedulable, g.sick[name] = true, true
	case 28:
		s.node(name).Status.Conditions[0].Status, g.sick[name], g.barred[name] = "False", true, true
	case 29:
		annotate(s.machine(name), rebootv1.HoldAnnotation, "")
		g.barred[name] = true
	case 30:
		s.underWay(name, rebootv1.PhaseDraining)
		g.busy[name] = true
	case 31:
		s.underWay(name, rebootv1.PhaseFailed)
		g.busy[name], g.failed[name] = true, true
	}
	for _, minutes := range rapid.SliceOfN(rapid.IntRange(0, 5), 0, 2).Draw(t, "requests") {
		g.asked[name] = true
		if minutes == 0 {
			trigger(s.machine(name), now.Add(-3*time.Minute))
		} else {
			s.request(name).CreationTimestamp = metav1.NewTime(now.Add(-time.Duration(minutes) * time.Minute))
		}
	}
}

// allows judges one start by the budget's rules, beside all that is under way.
func (s sample) allows(g *sampleGroup, name string) bool {
	down := maps.Clone(g.sick)
	maps.Copy(down, g.busy)
	delete(down, name)
	if g.busy[name] || g.barred[name] || !g.asked[name] || len(g.busy) >= g.limit || (!g.sick[name] && len(down) >= g.limit) {
		return false
	}
	if g.name == controlPlane && (g.size < 3 || len(down) > 0) {
		return false
	}
	return !slices.ContainsFunc(s.groups, func(other *sampleGroup) bool {
		if g.name == controlPlane {
			return other != g && len(other.busy) > len(other.failed)
		}
		return other != g && len(other.busy) > 0
	})
}

func (s sample) groupOf(machine *clusterv1.Machine) *sampleGroup {
	return s.groups[slices.IndexFunc(s.groups, func(g *sampleGroup) bool { return g.name == machine.Labels["group"] })]
}

func describeAll(d admission.Decision) []string {
	lines := []string{d.WakeAt.String()}
	for _, v := range d.Verdicts {
		lines = append(lines, v.Machine.Name+" "+summary(v)+" "+v.Wanted)
	}
	for _, r := range d.Requests {
		lines = append(lines, r.Machine.Name+" "+string(r.Outcome)+" "+r.Explain())
	}
	return lines
}

var _ = Describe("In any fleet", func() {
	It("no start passes a limit, no slot goes unused, and every wait has a reason", func() {
		starts := 0
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, s := NewWithT(t), drawSample(t)
			requests := s.decide().Requests
			for _, r := range requests {
				if group := s.groupOf(r.Machine); r.Outcome == admission.Start {
					g.Expect(s.allows(group, r.Machine.Name)).To(BeTrue(), "%s starts", r.Machine.Name)
					group.busy[r.Machine.Name] = true
					starts++
				}
			}
			for _, r := range requests {
				if r.Outcome == admission.Wait {
					g.Expect(r.Reason).To(BeElementOf(rebootv1.WaitReasons()))
					g.Expect(r.Message).NotTo(BeEmpty())
					yields := slices.ContainsFunc(s.groups, func(g *sampleGroup) bool { return g.name == controlPlane && len(g.asked) > 0 }) && strings.Contains(r.Message, "goes next")
					g.Expect(s.allows(s.groupOf(r.Machine), r.Machine.Name) && !yields).To(BeFalse(), "%s waits: %s", r.Machine.Name, r.Explain())
				}
			}
		})
		Expect(starts).NotTo(BeZero(), "the cases are too tame")
	})

	It("what is granted is confirmed if nothing has changed", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			s := drawSample(t)
			var granted machines
			for _, r := range s.decide().Requests {
				if r.Outcome == admission.Start && r.Record != nil {
					marks.Grant(r.Machine, r.Record.Name)
					granted = append(granted, r.Machine.Name)
				}
			}
			NewWithT(t).Expect(s.starts()).To(ContainElements(granted))
		})
	})

	It("the order of the objects changes nothing", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			s := drawSample(t)
			want := describeAll(s.decide())
			s.Machines = rapid.Permutation(s.Machines).Draw(t, "machines")
			s.Reboots = rapid.Permutation(s.Reboots).Draw(t, "records")
			slices.Reverse(s.Nodes)
			slices.Reverse(s.Policies)
			NewWithT(t).Expect(describeAll(s.decide())).To(Equal(want))
		})
	})

	It("the objects are not changed, since a cache may share them", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, s := NewWithT(t), drawSample(t)
			slices.Reverse(s.Machines)
			slices.Reverse(s.Policies)
			before, err := json.Marshal(s.Objects)
			g.Expect(err).NotTo(HaveOccurred())
			s.decide()
			if len(s.Reboots) > 0 {
				admission.Recheck(s.Objects, &s.Reboots[0], now)
			}
			g.Expect(json.Marshal(s.Objects)).To(Equal(before))
		})
	})
})
