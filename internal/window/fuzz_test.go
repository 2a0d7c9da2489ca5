package window_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

func FuzzSchedule(f *testing.F) {
	for _, seed := range []string{
		"Mon-Fri 22:00-04:00 Europe/Berlin", "2nd Sat 08:00-18:00 America/New_York; last Sun", "Monday to Friday 9.00 – 17.00", "daily",
		"Sat, Sun 00:00-24:00 Australia/Lord_Howe", "0 22 * * 1-5", "10pm-4am", "Mon 22:00-22:00", "Fri EST", ";;", prosetest.Hostile(200),
	} {
		f.Add(seed, int64(1806000000))
	}
	f.Add("Mon 22:00-04:00", int64(253402300799))
	f.Fuzz(func(t *testing.T, text string, seconds int64) {
		g := NewWithT(t)
		schedule, err := window.ParseSchedule(text)
		if err != nil {
			g.Expect(err.Error()).To(prosetest.BeOneLine(12 * window.MaxLength))
			return
		}
		from := time.Unix(min(max(seconds, 0), 253402300799), 0).UTC()
		next := func(s window.Schedule) window.Interval {
			open, _ := window.Calendar{Schedules: []window.Schedule{s}}.Next(from)
			return open
		}
		open := next(schedule)
		g.Expect(open.End.IsZero() || (open.End.After(from) && open.End.After(open.Start))).To(BeTrue(), "%v", open)
		g.Expect(json.Marshal(open)).Error().NotTo(HaveOccurred())

		written := schedule.String()
		for _, variant := range []string{written, strings.ToUpper(written), strings.ToLower(written), strings.ReplaceAll(written, " ", "\r\n\t")} {
			if len(variant) <= window.MaxLength {
				again, err := window.ParseSchedule(variant)
				g.Expect(err).NotTo(HaveOccurred(), "%q", variant)
				g.Expect(next(again)).To(Equal(open), "%q", variant)
			}
		}
	})
}

var _ = Describe("The end of the year 9999", func() {
	lastSecond := time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

	It("is never followed by an opening", func() {
		c := calendar("Mon")
		c.Closed = []window.Interval{{Start: at("2027-01-01T00:00:00Z"), End: lastSecond}}
		_, opens := c.Next(at("2027-03-01T00:00:00Z"))
		Expect(opens).To(BeFalse())
	})

	It("leaves an opening that passes it without an end", func() {
		open, opens := calendar("22:00-04:00").Next(lastSecond)
		Expect(opens).To(BeTrue())
		Expect(open).To(Equal(window.Interval{Start: at("9999-12-31T22:00:00Z")}))
	})
})

var _ = DescribeTable("Windows at their limit, and past it", func(atLimit, further, refusal string) {
	Expect(window.ParseSchedule(atLimit)).NotTo(BeEmpty())
	Expect(window.ParseSchedule(atLimit + further)).Error().To(MatchError(ContainSubstring(refusal)))
},
	Entry("of bytes", fmt.Sprintf("%256s", "Mon"), " ", "the most is 256"),
	Entry("of windows", strings.Repeat("Mon;", 64), "Tue", "more than 64 windows"),
)
