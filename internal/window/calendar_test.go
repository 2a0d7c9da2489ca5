package window_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

// calendar is open while all of the schedules are.
func calendar(schedules ...string) window.Calendar {
	GinkgoHelper()
	var c window.Calendar
	for _, text := range schedules {
		schedule, err := window.ParseSchedule(text)
		Expect(err).NotTo(HaveOccurred())
		c.Schedules = append(c.Schedules, schedule)
	}
	return c
}

// at reads a time; "" is the zero time.
func at(text string) time.Time {
	GinkgoHelper()
	if text == "" {
		return time.Time{}
	}
	t, err := time.Parse(time.RFC3339, text)
	Expect(err).NotTo(HaveOccurred())
	return t
}

func between(start, end string) window.Interval {
	return window.Interval{Start: at(start), End: at(end)}
}

func openings(c window.Calendar, from string, n int) []window.Interval {
	var found []window.Interval
	for t := at(from); len(found) < n && !t.IsZero(); {
		open, ok := c.Next(t)
		if !ok {
			break
		}
		found, t = append(found, open), open.End
	}
	return found
}

// opensAt matches exactly the intervals given as start, end, start, end.
func opensAt(edges ...string) OmegaMatcher {
	var want []window.Interval
	for i := 0; i < len(edges); i += 2 {
		want = append(want, between(edges[i], edges[i+1]))
	}
	return Equal(want)
}

var _ = Describe("A calendar", func() {
	It("gives a window across midnight to the day on which it starts", func() {
		c := calendar("Fri 22:00-04:00")
		const friday, saturday = "2027-03-05T01:00:00Z", "2027-03-06T01:00:00Z"
		for _, from := range []string{friday, saturday} {
			Expect(openings(c, from, 1)).To(opensAt("2027-03-05T22:00:00Z", "2027-03-06T04:00:00Z"))
		}
		open, _ := c.Next(at(friday))
		Expect(open.Contains(at(friday))).To(BeFalse())
		Expect(open.Contains(at(saturday))).To(BeTrue())
	})

	It("holds the start of a window and not its end", func() {
		c := calendar("03:00-04:00")
		today := between("2027-03-05T03:00:00Z", "2027-03-05T04:00:00Z")
		Expect(today.Contains(today.Start)).To(BeTrue())
		Expect(today.Contains(today.End)).To(BeFalse())
		Expect(openings(c, "2027-03-05T03:59:59.999Z", 1)).To(ConsistOf(today))
		Expect(openings(c, "2027-03-05T04:00:00Z", 1)).To(opensAt("2027-03-06T03:00:00Z", "2027-03-06T04:00:00Z"))
	})

	Describe("under daylight saving", func() {
		It("never opens at a wall time that is skipped", func() {
			Expect(openings(calendar("Sun 02:00-03:00 Europe/Berlin"), "2027-03-27T00:00:00Z", 1)).
				To(opensAt("2027-04-04T00:00:00Z", "2027-04-04T01:00:00Z"))
		})
		It("stays open through both runs of a repeated hour", func() {
			Expect(openings(calendar("Sun 02:00-03:00 Europe/Berlin"), "2027-10-30T00:00:00Z", 1)).
				To(opensAt("2027-10-31T00:00:00Z", "2027-10-31T02:00:00Z"))
		})
		It("opens twice for part of a repeated hour", func() {
			Expect(openings(calendar("Sun 02:15-02:45 Europe/Berlin"), "2027-10-30T00:00:00Z", 2)).
				To(opensAt("2027-10-31T00:15:00Z", "2027-10-31T00:45:00Z", "2027-10-31T01:15:00Z", "2027-10-31T01:45:00Z"))
		})
		It("crosses the last day of a leap year", func() {
			Expect(openings(calendar("22:00-04:00 Europe/Berlin"), "2028-12-31T12:00:00Z", 1)).
				To(opensAt("2028-12-31T21:00:00Z", "2029-01-01T03:00:00Z"))
		})
	})

	DescribeTable("finds days of the month",
		func(text, start, end string) {
			Expect(openings(calendar(text), "2027-02-01T00:00:00Z", 1)).To(opensAt(start+"T00:00:00Z", end+"T00:00:00Z"))
		},
		Entry(nil, "2nd Tue", "2027-02-09", "2027-02-10"),
		Entry(nil, "last Sun", "2027-02-28", "2027-03-01"),
		Entry(nil, "5th Fri", "2027-04-30", "2027-05-01"),
	)

	It("joins windows that touch across zones", func() {
		Expect(openings(calendar("Mon 09:00-18:00 Asia/Tokyo; Mon 10:00-12:00 Europe/Berlin"), "2027-03-01T10:30:00Z", 1)).
			To(opensAt("2027-03-01T00:00:00Z", "2027-03-01T11:00:00Z"))
	})

	It("finds both ends of an opening that lasts all summer", func() {
		Expect(openings(calendar("00:00-12:00 Europe/London; 11:00-23:00"), "2027-07-01T00:00:00Z", 1)).
			To(opensAt("2027-03-28T00:00:00Z", "2027-10-31T23:00:00Z"))
	})

	DescribeTable("is unbounded when always open",
		func(schedules ...string) {
			Expect(openings(calendar(schedules...), "2027-03-01T00:00:00Z", 2)).To(opensAt("", ""))
		},
		Entry("with no schedule"),
		Entry(nil, "daily"),
		Entry(nil, "Mon-Sun America/Santiago", "00:00-24:00"),
		Entry(nil, "06:00-18:00 Europe/Berlin; 18:00-06:00 Europe/Berlin"),
	)

	It("finds an overlap that is rare", func() {
		Expect(openings(calendar("5th Fri 01:00-02:00", "01:00-02:00 Europe/London"), "2027-02-01T00:00:00Z", 1)).
			To(opensAt("2027-12-31T01:00:00Z", "2027-12-31T02:00:00Z"))
	})

	It("never opens if its schedules only touch, or one has no window", func() {
		for _, c := range []window.Calendar{
			calendar("01:00-02:00", "02:00-03:00"),
			{Schedules: []window.Schedule{{}}},
			{Schedules: []window.Schedule{{window.Window{}}}},
		} {
			Expect(openings(c, "2027-03-01T00:00:00Z", 1)).To(BeEmpty())
		}
	})

	Describe("with freezes", func() {
		frozen := func(c window.Calendar, freezes ...window.Interval) []window.Interval {
			c.Closed = freezes
			return openings(c, "2027-03-01T00:00:00Z", 2)
		}
		It("cuts one out of a window", func() {
			Expect(frozen(calendar("Mon"), between("2027-03-01T10:00:00+01:00", "2027-03-01T12:00:00.5Z"))).
				To(opensAt("2027-03-01T00:00:00Z", "2027-03-01T09:00:00Z", "2027-03-01T12:00:00.5Z", "2027-03-02T00:00:00Z"))
		})
		It("bounds a calendar that is otherwise always open", func() {
			Expect(frozen(calendar(), between("2027-04-01T00:00:00Z", "2027-05-01T00:00:00Z"))).
				To(opensAt("", "2027-04-01T00:00:00Z", "2027-05-01T00:00:00Z", ""))
		})
		It("looks past one that outlasts the horizon", func() {
			Expect(frozen(calendar("Mon"), between("", "2040-01-01T00:00:00Z"))[:1]).
				To(opensAt("2040-01-02T00:00:00Z", "2040-01-03T00:00:00Z"))
		})
		It("never opens after one that has no end", func() {
			Expect(frozen(calendar("Mon"), between("2027-01-01T00:00:00Z", ""))).To(BeEmpty())
		})
	})
})

func BenchmarkNext(b *testing.B) {
	RegisterTestingT(b)
	now := at("2027-03-26T12:00:00Z")
	for name, c := range map[string]window.Calendar{
		"nightly": calendar("Mon-Fri 22:00-04:00 Europe/Berlin"),
		"monthly": calendar("5th Fri 22:00-04:00 Europe/Berlin"),
		"never":   calendar("01:00-02:00 Europe/Berlin", "03:00-04:00 Europe/Berlin"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				c.Next(now)
			}
		})
	}
}
