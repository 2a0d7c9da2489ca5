package rolling_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

const soak = time.Minute

// trial is a random pass, with what its maker knows of it.
type trial struct {
	*world
	size, limit, canaries int
	// through has the time at which each Machine was done.
	through []time.Time
}

func drawTrial(t *rapid.T) *trial {
	size, limit, canaries := rapid.IntRange(1, 5).Draw(t, "size"), rapid.IntRange(1, 3).Draw(t, "limit"), rapid.IntRange(0, 2).Draw(t, "canaries")
	s := spec{Action: rapid.SampledFrom([]rebootv1.RollingAction{"Reboot", "Replace"}).Draw(t, "action")}
	if canaries > 0 {
		s.Canary = &rebootv1.Canary{Count: int32(canaries), SoakSeconds: int32(soak.Seconds())}
	}
	return &trial{world: newWorld(NewWithT(t), size, limit, s), size: size, limit: limit, canaries: canaries}
}

// advance takes one reboot a step on.
func (w *trial) advance() {
	if issued := w.in("Rebooting"); len(issued) > 0 {
		w.reach("Succeeded", issued[0])
		w.through = append(w.through, w.now)
	} else if started := w.in("Preparing"); len(started) > 0 {
		w.reach("Rebooting", started[len(started)-1])
	}
}

// heal does Cluster API's part.
func (w *trial) heal() {
	for len(w.Machines) < w.size {
		w.join()
	}
	for _, m := range w.Machines {
		w.link(m.Name, "True")
	}
}

func (w *trial) check() {
	w.rest()
	going := len(w.in("Preparing")) + len(w.in("Rebooting"))
	w.Expect(going + w.size - len(w.Machines)).To(BeNumerically("<=", w.limit))
	w.Expect(len(w.Reboots)).To(BeNumerically("<=", w.size), "a Machine was asked for twice, or a new one was")
	w.Expect(w.in("Cancelled")).To(BeEmpty())
	if w.canaries > 0 && going+len(w.through) > w.canaries {
		w.Expect(len(w.through)).To(BeNumerically(">=", w.canaries))
		w.Expect(w.now.Sub(w.through[w.canaries-1])).To(BeNumerically(">=", soak))
	}
	if w.pass().Phase().Finished() {
		w.Expect(w.state().Counts).To(Equal(&counts{Total: int32(w.size), Done: int32(w.size)}))
		w.Expect(w.through).To(HaveLen(w.size))
		w.Expect(w.Machines).To(HaveLen(w.size))
		w.Expect(w.tainted()).To(BeEmpty())
		return
	}
	c := admission.Decide(w.Objects, w.now).Passes[0].Counts
	w.Expect(slices.Min([]int32{c.Waiting, c.UnderWay, c.Done})).To(BeNumerically(">=", 0))
	w.Expect(c.Done).To(BeNumerically("<=", len(w.through)))
	w.Expect(w.waits.Status.Message).NotTo(BeEmpty())
}

var _ = It("Through any pauses and moves, a pass keeps its limits, takes each Machine once, and then succeeds", func() {
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		w := drawTrial(t)
		w.check()
		events := []func(){
			w.advance, w.advance, w.heal, w.move,
			func() { w.pass().Spec.Paused = !w.pass().Spec.Paused },
			func() { w.now = w.now.Add(soak / 2) },
		}
		for _, event := range rapid.SliceOfN(rapid.IntRange(0, len(events)-1), 5, 25).Draw(t, "events") {
			events[event]()
			w.check()
		}
		w.pass().Spec.Paused = false
		for round := 0; !w.pass().Phase().Finished(); round++ {
			w.Expect(round).To(BeNumerically("<", 30), "it is stuck: %v", w.waits.Status)
			w.advance()
			w.heal()
			w.now = w.now.Add(soak / 2)
			w.check()
		}
		w.Expect(w.pass().Phase()).To(Equal(rebootv1.RollingSucceeded))
	})
})
