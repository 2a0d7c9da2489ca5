package instant_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
)

var _ = Describe("A time", func() {
	want := time.Date(2027, time.March, 6, 9, 30, 0, 0, time.UTC)

	DescribeTable("is the same instant in UTC however it is spelt",
		func(text string) { Expect(instant.Parse(text)).To(BeIdenticalTo(want)) },
		Entry(nil, "2027-03-06T09:30:00Z"),
		Entry(nil, "2027-03-06t09:30:00z"),
		Entry(nil, " 2027-03-06T09:30:00Z\r\n"),
		Entry(nil, "2027-03-06T09:30Z"),
		Entry(nil, "2027-03-06 9:30 UTC"),
		Entry(nil, "2027-03-06T09:30:00.000Z"),
		Entry(nil, "2027-03-06 10:30:00,000+01:00"),
		Entry(nil, "2027-03-06T10:30:00+0100"),
		Entry(nil, "2027-03-06 10:30:00+01"),
		Entry(nil, "2027-03-05T23:45:00-09:45"),
		Entry(nil, "2027-03-06 10:30:00 +0100 CET"),
		Entry(nil, "20270306T093000Z"),
		Entry(nil, "Sat Mar  6 09:30:00 UTC 2027"),
		Entry(nil, "Sat, 06 Mar 2027 09:30:00 GMT"),
		Entry(nil, "Sat, 06 Mar 2027 10:30:00 +0100"),
	)

	It("keeps a fraction of a second", func() {
		Expect(instant.Parse("2027-03-06T09:30:00.25Z")).To(Equal(want.Add(250 * time.Millisecond)))
	})

	DescribeTable("is refused with the cure",
		func(text, cure string) {
			Expect(instant.Parse(text)).Error().To(MatchError(ContainSubstring(cure)))
		},
		Entry(nil, "", "empty"),
		Entry(nil, "2027-03-06T09:30:00", "has no zone: write 2027-03-06T09:30:00Z"),
		Entry(nil, "2027-03-06 09:30", "has no zone: write 2027-03-06T09:30:00Z"),
		Entry(nil, "2027-03-06", "write 2027-03-06T00:00:00Z"),
		Entry(nil, "2027-03-06 09:30 CET", "does not end in Z or an offset"),
		Entry(nil, "2027-03-06T09:30:00+25:00", "does not end in Z or an offset"),
		Entry(nil, "2027-03-06T09:30:00Z+01:00", "does not end in Z or an offset"),
		Entry(nil, "Sat Mar  6 09:30:00 EST 2027", "is not a time"),
		Entry(nil, "2027-02-29T09:30:00Z", "that exists"),
		Entry(nil, "2027-03-06T24:00:00Z", "that exists"),
		Entry(nil, "06/03/2027 09:30Z", "write it as 2027-03-26T22:00:00Z"),
		Entry(nil, "now", "`date -u +%FT%TZ` prints the present"),
		Entry(nil, "1804325400", "is not a time"),
		Entry(nil, "0001-01-01T00:00:00Z", "before 1970"),
		Entry("too long", strings.Repeat("2", 1000), "1000 bytes long"),
	)
})
