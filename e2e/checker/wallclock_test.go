package checker

import (
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

var _ = ginkgo.DescribeTable("The wall clock", func(window, instant string, want bool) {
	t, err := time.Parse(time.RFC3339, instant)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	gomega.Expect(anyOpen([]string{window}, t)).To(gomega.Equal(want))
},
	ginkgo.Entry("holds the start", "10:00-11:00", "2027-03-26T10:00:00Z", true),
	ginkgo.Entry("does not hold the end", "10:00-11:00", "2027-03-26T11:00:00Z", false),
	ginkgo.Entry("runs to 24:00", "daily 23:00-24:00", "2027-03-26T23:59:59Z", true),
	ginkgo.Entry("gives Saturday's small hours to Friday", "Fri 22:00-04:00", "2027-03-27T01:00:00Z", true),
	ginkgo.Entry("and not Friday's", "Fri 22:00-04:00", "2027-03-26T01:00:00Z", false),
	ginkgo.Entry("wraps around the week", "fri - MON", "2027-03-28T12:00:00Z", true),
	ginkgo.Entry("leaves out other days", "Sat,Sun", "2027-03-26T12:00:00Z", false),
	ginkgo.Entry("counts weeks", "2nd Sun", "2027-03-14T12:00:00Z", true),
	ginkgo.Entry("knows the last", "last Wed", "2027-03-24T12:00:00Z", false),
	ginkgo.Entry("never opens in a skipped hour", "Sun 02:00-03:00 Europe/Berlin", "2027-03-28T01:00:00Z", false),
	ginkgo.Entry("opens in a repeated hour", "Sun 02:00-02:30 Europe/Berlin", "2027-10-31T00:15:00Z", true),
	ginkgo.Entry("and again", "Sun 02:00-02:30 Europe/Berlin", "2027-10-31T01:15:00Z", true),
)
