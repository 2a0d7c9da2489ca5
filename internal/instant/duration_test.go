package instant_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
)

var _ = Describe("A length of time", func() {
	const day = 24 * time.Hour

	DescribeTable("is read", func(text string, want time.Duration) { Expect(instant.ParseDuration(text)).To(Equal(want)) },
		EntryDescription("%q as %s"),
		Entry(nil, "30d", 30*day),
		Entry(nil, "30D", 30*day),
		Entry(nil, " 30 days\r\n", 30*day),
		Entry(nil, "30\u00a0Days", 30*day),
		Entry(nil, "720h0m0s", 30*day),
		Entry(nil, "2w", 14*day),
		Entry(nil, "2 weeks", 14*day),
		Entry(nil, "1d12h", 36*time.Hour),
		Entry(nil, "1.5d", 36*time.Hour),
		Entry(nil, "1 day, 12 hrs", 36*time.Hour),
		Entry(nil, "90 mins", 90*time.Minute),
		Entry(nil, "1s", time.Second),
	)

	DescribeTable("is refused, with the cause and a cure", func(text, cause string) {
		Expect(instant.ParseDuration(text)).Error().To(MatchError(And(ContainSubstring(cause), ContainSubstring("30d"))))
	}, EntryDescription("%q: %s"),
		Entry(nil, " ", "between"),
		Entry(nil, "0d", "between"),
		Entry(nil, "999999999w", "between"),
		Entry(nil, "30", "no unit"),
		Entry(nil, "1d12", "no unit"),
		Entry(nil, "1,5d", "no unit"),
		Entry(nil, "6M", "minutes or months"),
		Entry(nil, "1 month", "month"),
		Entry(nil, "1y", "not one of"),
		Entry(nil, "5000ms", "not one of"),
		Entry(nil, "-30d", "not a length"),
		Entry(nil, "P30D", "not a length"),
		Entry(nil, "30d ago", "not a length"),
	)
})
