package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tap"
)

var _ = Describe("SIGKILL of the manager", chaos, func() {
	DescribeTable("costs no promise and no second boot, at each write of a reboot", func(among func(*tap.Call) bool) {
		f := newFlow(0, 3, "2")
		f.deployEverywhere()

		f.killAtEach(among, func(watching func(func())) {
			watching(func() {
				f.beginRound()
				f.finishRound()
			})
		})

		Expect(f.Events(simnode.Signalled)).To(HaveLen(f.rounds * len(f.w)))
	},
		Entry("whichever it is", Label("slow"), anyWrite),
		Entry("that orders it or takes the order away", func(c *tap.Call) bool {
			return movesTo(rebootv1.PhaseRebooting)(c) || (c.Resource == "pods" && c.Namespace == rebootv1.HostNamespace)
		}),
	)

	It("leaves nothing behind, at each write of an undo by a hold and of one by a cancel", Label("slow"), func() {
		f := newFlow(0, 2, "2")
		unblock := []func(){f.blockDrain(f.w[0]), f.blockDrain(f.w[1])}
		undone := func(undo func(*rebootv1.MachineReboot), phase rebootv1.Phase) func(func(func())) {
			return func(watching func(func())) {
				f.unannotate(f.object(), rebootv1.HoldAnnotation)
				if len(f.unfinished()) == 0 {
					f.requestAll(f.object())
				}
				Eventually(f.unfinished).Should(And(HaveLen(len(f.w)), HaveEach(HaveField("Status.Phase", rebootv1.PhaseDraining))))
				records := f.unfinished()
				watching(func() {
					for i := range records {
						undo(&records[i])
					}
					for i := range records {
						f.awaitPhase(&records[i], phase)
					}
				})
				f.expectInService(f.w...)
			}
		}

		f.killAtEach(anyWrite, undone(func(*rebootv1.MachineReboot) { f.annotate(f.object(), rebootv1.HoldAnnotation, "chaos") }, rebootv1.PhasePending))
		f.killAtEach(anyWrite, undone(func(record *rebootv1.MachineReboot) {
			// This needs the webhook, which goes down with the manager.
			Eventually(func() error { return f.tryEdit(record, func() { record.Spec.Cancel = true }) }).Should(Succeed())
		}, rebootv1.PhaseCancelled))
		Expect(f.reboots()).To(BeEmpty())

		unblock[0]()
		unblock[1]()
		f.beginRound()
		f.finishRound()
	})

	It("between the pod of a host's update and its Secret does not cost that try", Label("slow"), func() {
		f := newFlow(0, 1, "1")
		createsPod := func(c *tap.Call) bool { return c.Verb == "create" && c.Resource == "pods" }
		kills := 0

		f.watchWrites(createsPod, func() { f.awaitProfiled(f.addProfile("base", writing("one", rebootv1.HostDrain)), f.w...) }, func(point) bool {
			if first := kills == 0 && len(f.withUpdatePod()) > 0; !first {
				return false
			}
			Expect(f.orders()).To(BeEmpty())
			kills++
			return true
		})

		Expect(kills).To(Equal(1))
		Expect(f.jobsOn(f.w[0])).To(Equal([]string{"apply Applied"}))
		addToTotal(killedAtWrite, kills)
	})
})

const killedAtWrite = "the manager killed at a write"

func anyWrite(*tap.Call) bool { return true }

// point is a place in the life of a reboot: the nth write of one kind to the same object.
type point struct {
	kind string
	nth  int
}

func (p point) String() string { return fmt.Sprintf("%s (%d)", p.kind, p.nth) }

// killAtEach plays a round in which the manager is killed at each point that it reaches for the first time, and then an
// undisturbed one. It plays more until every point that most Machines passed in that one has had its kill: the others
// come of a race, and may never come again. A round passes the part of it that counts to watching.
func (f *flow) killAtEach(among func(*tap.Call) bool, round func(watching func(func()))) {
	GinkgoHelper()
	const mostRounds = 5
	var killedAt []point
	killing := func(part func()) {
		f.watchWrites(among, part, func(p point) bool {
			if slices.Contains(killedAt, p) {
				return false
			}
			killedAt = append(killedAt, p)
			return true
		})
	}
	round(killing)

	var usual []point
	passed := map[point]int{}
	round(func(part func()) {
		f.watchWrites(among, part, func(p point) bool {
			if passed[p]++; passed[p] == len(f.w)/2+1 {
				usual = append(usual, p)
			}
			return false
		})
	})
	spared := func(p point) bool { return !slices.Contains(killedAt, p) }
	undisturbedAgain := false
	for i := 0; i < mostRounds && slices.ContainsFunc(usual, spared); i++ {
		kills := len(killedAt)
		round(killing)
		undisturbedAgain = undisturbedAgain || len(killedAt) == kills
	}

	GinkgoWriter.Printf("Undisturbed, the writes are %q.\nThe manager was killed at %q.\n", usual, killedAt)
	// A state shows in a status only if it lasts until the next report, and that race can go one way for most Machines of
	// a round. Such a write is known by its absence from another undisturbed round.
	usual = slices.DeleteFunc(usual, func(p point) bool { return undisturbedAgain && spared(p) && strings.Contains(p.kind, "/status") })
	Expect(usual).NotTo(BeEmpty())
	Expect(killedAt).To(ContainElements(usual))
	addToTotal(killedAtWrite, len(killedAt))
}

// watchWrites lets the manager's writes land one at a time while part runs. If kill says so of one, that is the
// process's last: it is killed before it has the answer, and another is started.
func (f *flow) watchWrites(among func(*tap.Call) bool, part func(), kill func(point) bool) {
	var turn sync.Mutex
	var restarts sync.WaitGroup
	over, counts := false, map[string]int{}
	remove := interceptWrites(func(c *tap.Call) {
		defer GinkgoRecover()
		sender := theLab.Manager.Pid()
		turn.Lock()
		defer turn.Unlock()
		if sender == 0 || sender != theLab.Manager.Pid() {
			c.Drop()
			return
		}
		if c.Forward(); over || !c.Succeeded() || !among(c) {
			return
		}
		kind := kindOf(c)
		// What all reboots share is written any number of times.
		if c.Resource != "machinedeployments" && c.Resource != "clusters" {
			counts[kind+c.Name]++
		}
		// A manager that is killed while it starts would fail its start.
		restarts.Wait()
		if kill(point{kind: kind, nth: max(1, counts[kind+c.Name])}) {
			stopManager()
			restarts.Go(func() {
				defer GinkgoRecover()
				restartManager()
			})
		}
	}, theLab.Manager.Tap, f.Tap)
	defer func() {
		remove()
		turn.Lock()
		defer turn.Unlock()
		over = true
		restarts.Wait()
	}()
	part()
}
