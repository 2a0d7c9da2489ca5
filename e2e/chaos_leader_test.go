package e2e_test

import (
	"maps"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tap"
)

const leaderFrozen = "the leader frozen, replaced and resumed"

var _ = Describe("A leader that is frozen, replaced and resumed", chaos, func() {
	It("spoils no reboot, whichever phase it left it in", func() {
		s := newTappedStage()
		old := newRival()
		old.lead()
		s.expectStillHeld(everyPhase...)

		old.freeze()
		s.release()
		s.awaitPhase(s.held[rebootv1.PhaseVerifying], rebootv1.PhaseSucceeded)
		old.resume()

		s.awaitRebooted(s.w...)
		Expect(s.Events(simnode.Signalled)).To(HaveLen(len(s.w)))
		old.awaitEnd()
		addToTotal(leaderFrozen, 1)
	})

	It("spoils none by a write of any kind that lands after its reboot is over", Label("slow"), func() {
		f := newFlow(0, 18, "100%")
		// With all the nodes cordoned, evicted pods would have nowhere to go.
		f.editPolicy(f.policy, func(spec *rebootv1.RebootPolicySpec) { spec.Verify = &rebootv1.Verify{Workloads: new(false)} })
		f.deploy(lab.App{Name: "web", Replicas: int32(len(f.w))})
		old := newRival()
		old.lead()
		// A held write stops its own reboot until the request times out, so the next gets further. Those left out would stop all.
		late := holdWrites(func(c *tap.Call) bool {
			return c.Subresource != "status" && !grants(c) && !movesTo(rebootv1.PhasePreparing)(c) &&
				(c.Verb != "create" || c.Resource == "pods")
		}, old.Tap, f.Tap)
		f.beginRound()
		Eventually(f.records).Should(ContainElement(beIn(rebootv1.PhaseSucceeded)), "a reboot that found every kind of write held already")

		old.freeze()
		late.holdNoMore()
		f.finishRound()
		Expect(late.land()).To(ContainElements("create pods", "create pods/eviction", "delete pods", ContainSubstring("unschedulable")))
		old.resume()

		old.awaitEnd()
		Eventually(f.pods).WithArguments(rebootv1.HostNamespace).Should(BeEmpty(), "the pod that came late")
		f.finishRound()
		Expect(f.Events(simnode.Signalled)).To(HaveLen(len(f.w)))
		addToTotal(leaderFrozen, 1)
	})

	It("breaks no budget by the slot that it was granting, confirming or using", Label("slow"), func() {
		f := newFlow(0, 12, "4")
		f.deployEverywhere()
		old := newRival()
		frozenAt := func(write func(*tap.Call) bool) fault {
			return fault{name: leaderFrozen, strike: func(f *flow) {
				old.lead()
				late := holdWrites(write, old.Tap)
				f.runUntil("the write", late.some)
				old.freeze()
				before := len(f.Events(simnode.Booted))
				f.runUntil("a reboot by the new leader", func() bool { return len(f.Events(simnode.Booted)) > before })
				late.land()
				old.resume()
				old.awaitEnd()
			}}
		}
		f.endure(3, frozenAt(grants), frozenAt(movesTo(rebootv1.PhasePreparing)), frozenAt(movesTo(rebootv1.PhaseRebooting)))
	})
})

// rival is a second manager. The lab's own is its standby, and serves the webhooks.
type rival struct{ *lab.Manager }

func newRival() rival {
	GinkgoHelper()
	manager, err := theLab.NewManager(ctx, "leader")
	Expect(err).NotTo(HaveOccurred())
	Expect(manager.OpenTap()).To(Succeed())
	// The next spec must find the Lease free.
	DeferCleanup(func() {
		manager.Kill()
		retireManager()
		restartManager()
	})
	return rival{manager}
}

func (r rival) lead() {
	GinkgoHelper()
	retireManager()
	Expect(r.Start(ctx, electing...)).To(Succeed())
	awaitLeading(r.Manager)
	Expect(theLab.Manager.Start(ctx, electing...)).To(Succeed())
}

// freeze returns once the standby has taken over.
func (r rival) freeze() {
	GinkgoHelper()
	Expect(r.Freeze()).To(Succeed())
	awaitLeading(theLab.Manager)
}

// resume lets it work on, as the leader that it takes itself for.
func (r rival) resume() {
	GinkgoHelper()
	Expect(r.Resume()).To(Succeed())
}

func (r rival) awaitEnd() {
	GinkgoHelper()
	Eventually(r.Err).Should(MatchError(ContainSubstring("leader election lost")))
}

func awaitLeading(manager *lab.Manager) {
	GinkgoHelper()
	Eventually(manager.Tap.Since).WithArguments(time.Now()).Should(ContainElement(Satisfy(func(r tap.Request) bool {
		return r.Resource == "leases" && r.Write() && r.Succeeded()
	})))
}

// heldWrites keeps the first write of each kind in flight.
type heldWrites struct {
	holdNoMore, release func()

	mutex sync.Mutex
	// landed has a channel for each kind, which is closed once the API server has answered.
	landed map[string]chan struct{}
}

func holdWrites(among func(*tap.Call) bool, taps ...*tap.Tap) *heldWrites {
	released := make(chan struct{})
	h := &heldWrites{release: sync.OnceFunc(func() { close(released) }), landed: map[string]chan struct{}{}}
	h.holdNoMore = interceptWrites(func(c *tap.Call) {
		if !among(c) {
			return
		}
		if landed, first := h.claim(kindOf(c)); first {
			<-released
			c.Forward()
			GinkgoWriter.Printf("Landed late: %s: %d\n", kindOf(c), c.Status)
			close(landed)
		}
	}, taps...)
	DeferCleanup(func() { h.land() })
	return h
}

func (h *heldWrites) claim(kind string) (landed chan struct{}, first bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if first = h.landed[kind] == nil; first {
		h.landed[kind] = make(chan struct{})
	}
	return h.landed[kind], first
}

func (h *heldWrites) some() bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return len(h.landed) > 0
}

// land sends them on, and returns their kinds.
func (h *heldWrites) land() []string {
	h.holdNoMore()
	h.release()
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, landed := range h.landed {
		<-landed
	}
	return slices.Sorted(maps.Keys(h.landed))
}
