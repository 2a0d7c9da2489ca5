package simulation

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const usualSeeds = 2000

var (
	firstSeed = flag.Uint64("simulation.first-seed", 1, "the seed of the first world")
	seeds     = flag.Uint64("simulation.seeds", usualSeeds, "how many worlds to run")
	shrinking = flag.Bool("simulation.shrink", true, "whether to shrink a world that fails")
)

func TestSimulation(t *testing.T) {
	// A world is small and leaves only garbage, so the default would collect it hundreds of times a second.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	RegisterFailHandler(Fail)
	RunSpecs(t, "Simulation")
}

// runSeeds uses all cores. It begins no world after a failure, and returns the seeds that failed, lowest first.
func runSeeds(first, n uint64) (total counts, failed []uint64) {
	var next atomic.Uint64
	var mutex sync.Mutex
	var runners sync.WaitGroup
	total = counts{}
	for range runtime.GOMAXPROCS(0) {
		runners.Go(func() {
			for i := next.Add(1) - 1; i < n; i = next.Add(1) - 1 {
				result := run(draw(first+i), false)
				mutex.Lock()
				if total.add(result.counts); result.broken != nil {
					failed = append(failed, first+i)
					next.Store(n)
				}
				mutex.Unlock()
			}
		})
	}
	runners.Wait()
	slices.Sort(failed)
	return total, failed
}

// expected is the least that usualSeeds worlds must have seen, lest they prove nothing.
func expected() counts {
	least := counts{
		"reboots": usualSeeds, "orders to the control plane": 100, "starts beside another reboot": 100, "reasons checked": usualSeeds,
		"reasons checked: MachineNotReady": 20, "reasons checked: RolloutInProgress": 20, "reasons checked: TooManyFailures": 5,
		"writes that lost a race": usualSeeds, "grants taken back": 50, "stand-ins for lost records": 5,
		"undos from Preparing": 50, "undos from Draining": 50, "undos from Rebooting": 20,
		"records that became Failed": 20, "records that became Cancelled": 50, "Machines marked by the health check": 20,
		"helper runs that ended OtherBoot": 20, "helper runs that ended Failed": 5, "helper runs that ended Expired": 5,
	}
	for _, c := range slices.Concat(asks, faults) {
		least["faults: "+c.name] = 10
	}
	return least
}

var _ = Describe("Random worlds", func() {
	It("keep every promise, and finish all work once the faults stop", func() {
		total, failed := runSeeds(*firstSeed, *seeds)
		switch {
		case len(failed) > 0 && *shrinking:
			Fail(explain(failed[0], run))
		case len(failed) > 0:
			Fail(run(draw(failed[0]), false).broken.headline(failed[0]))
		}

		fmt.Printf("\nIn %d worlds from seed %d:\n", *seeds, *firstSeed)
		for _, what := range slices.Sorted(maps.Keys(total)) {
			fmt.Printf("%9d  %s\n", total[what], what)
		}
		if *seeds < usualSeeds {
			fmt.Println("That is too few worlds to judge whether they are too tame.")
			return
		}
		for what, least := range expected() {
			Expect(total[what]).To(BeNumerically(">=", least*int(*seeds/usualSeeds)), "the worlds are too tame: %s", what)
		}
	})

	It("are the same each time that a seed is run", func() {
		for seed := range uint64(20) {
			Expect(run(draw(seed), true)).To(Equal(run(draw(seed), true)))
			Expect(run(draw(seed), false).counts).To(Equal(run(draw(seed), true).counts))
		}
	})
})
