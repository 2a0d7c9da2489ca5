package lifecycle_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
)

var _ = Describe("Going on without a fresh look", func() {
	// goesOn takes the step that follows a write. The API server gives its object the version, which was empty before.
	goesOn := func(write, version string) bool {
		w := newWorld(Default)
		w.runUntil(write)
		w.reportConditions()
		w.clusterAPIActs()
		step := w.next()
		if step.Action == lifecycle.Wait {
			w.now = step.WakeAt
			step = w.next()
		}
		Expect(step.Action).NotTo(Equal(lifecycle.Wait))
		switch {
		case step.Record != nil:
			step.Record.ResourceVersion = version
		case step.Machine != nil:
			step.Machine.ResourceVersion = version
		case step.Node != nil:
			step.Node.ResourceVersion = version
		}
		_, goOn := w.facts().After(step, w.now)
		return goOn
	}

	DescribeTable("is allowed on the way to the cordon, and in the hand-back", func(write string) {
		Expect(goesOn(write, "2")).To(BeTrue())
	}, after(started, shielded, uncordoned, released))

	DescribeTable("is not allowed once a write has changed nothing", func(write string) {
		Expect(goesOn(write, "")).To(BeFalse())
	}, after(started, shielded, uncordoned, released))

	DescribeTable("is not allowed into the drain, or at the point of no return", func(write string) {
		Expect(goesOn(write, "2")).To(BeFalse())
	}, after(cordoned, evicted))
})
