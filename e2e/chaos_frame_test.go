package e2e_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// The specs in chaos_*_test.go strike the manager with faults while it works. Only `make chaos` runs them.

const (
	// rebootsInAll is the least that a run of every such spec must come to.
	rebootsInAll = 500
	realBoots    = "reboots"
	// roundPatience allows for dozens of starts of the manager, or for the back-offs of reboots that were undone.
	roundPatience = 3 * patience
)

var chaos = Label("chaos")

// addToTotal counts toward what the run prints at its end.
func addToTotal(what string, n int) { AddReportEntry(what, n, ReportEntryVisibilityNever) }

var _ = ReportAfterSuite("the totals of the chaos specs", func(report Report) {
	totals, passed, others := map[string]int{}, 0, 0
	for _, spec := range report.SpecReports {
		switch {
		case !slices.Contains(spec.Labels(), chaos[0]):
		case spec.State != types.SpecStatePassed:
			others++
		default:
			passed++
			for _, entry := range spec.ReportEntries {
				n, err := strconv.Atoi(entry.StringRepresentation())
				Expect(err).NotTo(HaveOccurred())
				totals[entry.Name] += n
			}
		}
	}
	if passed == 0 || report.SuiteConfig.DryRun {
		return
	}
	fmt.Printf("\n%d of %d chaos specs ran and passed, with no promise broken and nothing left behind. In those:\n", passed, passed+others)
	for _, what := range slices.Sorted(maps.Keys(totals)) {
		fmt.Printf("%6d  %s\n", totals[what], what)
	}
	if others == 0 {
		Expect(totals[realBoots]).To(BeNumerically(">=", rebootsInAll), "the reboots of a full run")
	}
})

// newTappedCluster is newCluster with quick boots, and a tap on the manager's way to each API server.
func newTappedCluster(spec lab.ClusterSpec) *cluster {
	GinkgoHelper()
	if theLab.Manager.Tap == nil {
		Expect(theLab.Manager.OpenTap()).To(Succeed())
		restartManager()
	}
	spec.Tapped, spec.Behavior.BootTime = true, 300*time.Millisecond
	c := newCluster(spec)
	DeferCleanup(func() { addToTotal(realBoots, len(c.Events(simnode.Booted))) })
	return c
}

// newTappedStage holds a reboot in every phase.
func newTappedStage() *stage {
	GinkgoHelper()
	return newTappedCluster(withWorkers(int32(len(everyPhase)))).stage(rebootv1.RebootPolicySpec{}, everyPhase...)
}

// flow is a Cluster that is rebooted whole, round after round, under a budget and with pods to evict. So a fault
// meets reboots at many points of their lives.
type flow struct {
	*cluster
	policy *rebootv1.RebootPolicy
	rounds int
}

func newFlow(controlPlane, workers int32, atOnce string) *flow {
	GinkgoHelper()
	spec := withWorkers(workers)
	spec.ControlPlane = controlPlane
	f := &flow{cluster: newTappedCluster(spec)}
	f.policy = f.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit(atOnce)})
	return f
}

// deployEverywhere runs as many pods as there are workers, under a PodDisruptionBudget.
func (f *flow) deployEverywhere() {
	GinkgoHelper()
	f.deploy(lab.App{Name: "web", Replicas: int32(len(f.w)), MinAvailable: int32(len(f.w)) / 2})
}

func (f *flow) beginRound() {
	GinkgoHelper()
	f.rounds++
	f.requestAll(f.object())
}

// roundDone fails if a Machine has been rebooted more often than asked.
func (f *flow) roundDone() bool {
	GinkgoHelper()
	reboots, done := f.reboots(), true
	for _, machine := range slices.Concat(f.cp, f.w) {
		Expect(reboots[machine]).To(BeNumerically("<=", f.rounds), "the reboots of "+machine)
		done = done && reboots[machine] == f.rounds
	}
	return done && len(f.unfinished()) == 0
}

func (f *flow) finishRound() {
	GinkgoHelper()
	Eventually(f.roundDone).WithTimeout(roundPatience).Should(BeTrue(), "the end of round %d", f.rounds)
}

// runUntil begins a round whenever one is done, until the condition holds.
func (f *flow) runUntil(what string, condition func() bool) {
	GinkgoHelper()
	Eventually(func() bool {
		if condition() {
			return true
		}
		if f.roundDone() {
			f.beginRound()
		}
		return false
	}).WithTimeout(roundPatience).Should(BeTrue(), what)
}

// fault strikes a flow, makes sure that the manager has felt it, and ends.
type fault struct {
	name   string
	strike func(*flow)
}

// endure has the faults strike in turn, each while a reboot is short of the point of no return. It goes through them
// until the rounds have all begun, and at least once.
func (f *flow) endure(rounds int, faults ...fault) {
	GinkgoHelper()
	for i := 0; i < len(faults) || f.rounds < rounds; i++ {
		next := faults[i%len(faults)]
		f.runUntil("a reboot to start", func() bool {
			return slices.ContainsFunc(f.unfinished(), func(r rebootv1.MachineReboot) bool { return r.Phase().UnderWay() && !r.Phase().Issued() })
		})
		By(next.name)
		next.strike(f)
		addToTotal(next.name, 1)
		before := len(f.Events(simnode.Booted))
		f.runUntil("reboots to go on after: "+next.name, func() bool { return len(f.Events(simnode.Booted)) > before+len(f.w)/3 })
	}
	f.finishRound()
	Expect(f.Events(simnode.Signalled)).To(HaveLen(f.rounds * (len(f.cp) + len(f.w))))
}
