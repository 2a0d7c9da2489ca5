package simulation

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// mostTries bounds the worlds that one shrinking runs.
const mostTries = 600

// shrink returns a simpler scenario that still fails.
func shrink(s scenario, fails func(scenario) bool) scenario {
	for tries, shrunk := 0, true; shrunk; {
		shrunk = false
		for candidate := range simpler(s) {
			if tries++; tries > mostTries {
				return s
			}
			if shrunk = fails(candidate); shrunk {
				s = candidate
				break
			}
		}
	}
	return s
}

// simpler gives the plain cuts first. A cut moves the writes that the later happenings wait for, so it is then tried
// again with those moved too, and with other luck.
func simpler(s scenario) iter.Seq[scenario] {
	return func(yield func(scenario) bool) {
		for round, shift := range []int{0, -1, 1, -2, -3, -writesPerRequest, 0, 0, 0} {
			for _, candidate := range cuts(s, shift) {
				if round > 0 && shift == 0 {
					candidate.Dice += uint64(round)
				}
				if !yield(candidate) {
					return
				}
			}
		}
	}
}

func cuts(s scenario, shift int) (all []scenario) {
	try := func(applies bool, edit func(*scenario)) {
		if applies {
			cut := s
			cut.Happenings = slices.Clone(s.Happenings)
			edit(&cut)
			cut.sort()
			all = append(all, cut)
		}
	}
	for i := range slices.Backward(s.Happenings) {
		try(shift == 0 || i+1 < len(s.Happenings), func(c *scenario) {
			c.Happenings = slices.Delete(c.Happenings, i, i+1)
			for later := i; later < len(c.Happenings); later++ {
				c.Happenings[later].AfterWrite = max(0, c.Happenings[later].AfterWrite+shift)
			}
		})
	}
	if shift == 0 {
		try(s.Sizes[0] > 0, func(c *scenario) { c.Sizes[0] = 0 })
		try(s.Sizes[2] > 0, func(c *scenario) { c.Sizes[2] = 0 })
		try(s.Sizes[1] > 1, func(c *scenario) { c.Sizes[1]-- })
		try(s.HealthCheck, func(c *scenario) { c.HealthCheck = false })
		try(s.Begins != 11*time.Hour, func(c *scenario) { c.Begins = 11 * time.Hour })
	}
	return all
}

// headline has the words that hack/mutants looks for.
func (b *breach) headline(seed uint64) string {
	return fmt.Sprintf("Seed %d breaks the promise %q: %s", seed, b.promise, b.detail)
}

// explain words the failure of a seed, with the trace of the simplest world that breaks the same promise.
func explain(seed uint64, play func(scenario, bool) outcome) string {
	whole := draw(seed)
	broken := play(whole, false).broken
	small := shrink(whole, func(s scenario) bool {
		again := play(s, false).broken
		return again != nil && again.promise == broken.promise
	})
	const longestTrace = 150
	trace := play(small, true).trace
	if cut := len(trace) - longestTrace; cut > 0 {
		trace = slices.Replace(trace, longestTrace/2, longestTrace/2+cut, fmt.Sprintf("... %d more lines ...", cut))
	}
	return fmt.Sprintf("%s\nReplay it: make soak FIRST_SEED=%d SEEDS=1\n\nShrunk from %d happenings to %d. %s\n\n%s",
		broken.headline(seed), seed, len(whole.Happenings), len(small.Happenings), small, strings.Join(trace, "\n"))
}

var _ = Describe("A failure", func() {
	// To object to what the manager rightly does makes real worlds fail.
	objecting := func(s scenario, traced bool) outcome {
		result := run(s, traced)
		if result.counts["undos from Draining"] > 0 {
			result.broken = &breach{promise: "No undo", detail: "a drain was undone"}
		}
		return result
	}

	It("is told with its seed, the command that replays it, and the trace of a smaller world", func() {
		seed := uint64(1)
		for ; len(draw(seed).Happenings) < 8 || objecting(draw(seed), false).broken == nil; seed++ {
			Expect(seed).To(BeNumerically("<", 1000), "no busy world undoes a drain")
		}
		Expect(explain(seed, objecting)).To(And(
			HavePrefix(`Seed %d breaks the promise "No undo"`, seed), ContainSubstring("make soak FIRST_SEED=%d SEEDS=1", seed),
			MatchRegexp(`Shrunk from \d+ happenings to [1-3]\.`), MatchRegexp(`manager-\d +MachineReboot \S+: Draining, .*undoing`),
		))
	})

	It("by a panic in a controller names the function that panicked", func() {
		bug := cause{"a bug", 1, func(o occasion) bool {
			o.spawn(func(*thread) { (*worker)(nil).look() })
			return true
		}}
		s := draw(1)
		s.Happenings = []happening{{cause: &bug}}
		Expect(run(s, false).broken.detail).To(ContainSubstring("(*worker).look"))
	})

	It("is shrunk to just the happenings and Machines that it needs", func() {
		s := scenario{Sizes: [3]int{3, 4, 2}, HealthCheck: true}
		for i := range faults {
			s.Happenings = append(s.Happenings, happening{cause: &faults[i], AfterWrite: i})
		}
		has := func(s scenario, c *cause) bool {
			return slices.ContainsFunc(s.Happenings, func(h happening) bool { return h.cause == c })
		}
		small := shrink(s, func(s scenario) bool { return has(s, &faults[3]) && has(s, &faults[17]) && s.Sizes[1] >= 2 })
		Expect(small.Happenings).To(Equal([]happening{s.Happenings[3], s.Happenings[17]}))
		Expect(small.Sizes).To(Equal([3]int{0, 2, 0}))
		Expect(small.HealthCheck).To(BeFalse())
	})
})
