package pace_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pace"
)

func TestPace(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Pace")
}

var start = time.Date(2027, 3, 1, 22, 0, 0, 0, time.UTC)

var _ = Describe("Rests", func() {
	DescribeTable("last in proportion to the pass, within bounds", func(cost, rest time.Duration) {
		var rests pace.Rests[string]
		Expect(rests.Until("a", start)).To(BeZero())
		rests.Earn("a", cost, start)
		Expect(rests.Until("a", start.Add(rest-1))).To(Equal(start.Add(rest)))
		Expect(rests.Until("a", start.Add(rest))).To(BeZero())
		Expect(rests.Until("b", start)).To(BeZero())
	},
		Entry("a cheap one", time.Millisecond, 100*time.Millisecond),
		Entry("a large cluster's", 30*time.Millisecond, 270*time.Millisecond),
		Entry("one that waited for a cache", 5*time.Second, time.Second),
	)

	It("are longer while other keys rest too", func() {
		var rests pace.Rests[string]
		for _, key := range []string{"a", "b", "c"} {
			rests.Earn(key, 20*time.Millisecond, start)
		}
		Expect(rests.Until("c", start)).To(Equal(start.Add(540 * time.Millisecond)))
		later := start.Add(time.Second)
		rests.Earn("c", 20*time.Millisecond, later)
		Expect(rests.Until("c", later)).To(Equal(later.Add(180 * time.Millisecond)))
	})
})

var _ = Describe("Holds", func() {
	var holds *pace.Holds[string]
	BeforeEach(func() {
		holds = &pace.Holds[string]{}
		Expect(holds.Until("a", start)).To(Equal(start.Add(pace.Hold)))
	})

	It("are not prolonged by further changes", func() {
		Expect(holds.Until("a", start.Add(pace.Hold/2))).To(Equal(start.Add(pace.Hold)))
		Expect(holds.Until("a", start.Add(pace.Hold))).To(BeZero())
	})

	It("stay due for a pass that comes late, or whose write failed", func() {
		for late := 10 * time.Second; late <= time.Minute; late += 10 * time.Second {
			Expect(holds.Until("a", start.Add(late))).To(BeZero())
		}
	})

	It("begin anew after a write", func() {
		holds.Written("a")
		later := start.Add(2 * pace.Hold)
		Expect(holds.Until("a", later)).To(Equal(later.Add(pace.Hold)))
	})

	It("forget a key that is never written", func() {
		later := start.Add(time.Hour)
		Expect(holds.Until("a", later)).To(Equal(later.Add(pace.Hold)))
	})
})

var _ = Describe("Shares", func() {
	takeAll := func(shares *pace.Shares[string], key string) (taken int) {
		for shares.Take(key) {
			taken++
		}
		return taken
	}

	It("leave workers to others when keys hang, one after another", func() {
		shares := &pace.Shares[string]{Workers: 50}
		Expect([]int{takeAll(shares, "a"), takeAll(shares, "b"), takeAll(shares, "c")}).To(Equal([]int{25, 13, 6}))
	})

	It("work with a single worker", func() {
		shares := &pace.Shares[string]{Workers: 1}
		Expect(takeAll(shares, "a")).To(Equal(1))
		shares.Give("a")
		Expect(takeAll(shares, "a")).To(Equal(1))
	})

	It("hand out again what is given back", func() {
		shares := &pace.Shares[string]{Workers: 10}
		for range takeAll(shares, "a") {
			shares.Give("a")
		}
		Expect(takeAll(shares, "b")).To(Equal(5))
	})
})
