package window_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

var _ = Describe("Parsing", func() {
	const nights = "Mon-Fri 22:00-04:00 Europe/Berlin"

	DescribeTable("reads what people type as it reads the clean form",
		func(typed, clean string) {
			const from = "2027-03-01T00:00:00Z"
			want := openings(calendar(clean), from, 40)
			Expect(want).NotTo(BeEmpty())
			Expect(openings(calendar(typed), from, 40)).To(Equal(want))
			Expect(openings(calendar(calendar(typed).Schedules[0].String()), from, 40)).To(Equal(want))
		},
		Entry(nil, "mon-fri 22:00-04:00 europe/berlin", nights),
		Entry(nil, "MONDAY-FRIDAY 22:00-04:00 EUROPE/BERLIN", nights),
		Entry(nil, "Mon - Fri 22:00 - 4:00 Europe/Berlin", nights),
		Entry(nil, "Mon\u2013Fri\u00a022:00\u201404:00 Europe/Berlin", nights),
		Entry(nil, "Monday to Friday, 22.00 to 04.00, Europe/Berlin", nights),
		Entry(nil, "\ufeff Mon-Fri\t22:00:00-04:00:00\r\nEurope/Berlin ;\r\n", nights),
		Entry(nil, "Mon. , Tues,Wed-Thurs, Fridays 22:00-04:00 Europe/Berlin", nights),
		Entry(nil, "Fri-Mon", "Fri,Sat,Sun,Mon 00:00-24:00 UTC"),
		Entry(nil, "second Tuesday", "2nd Tue"),
		Entry(nil, "LAST sunday asia/tokyo", "last Sun 00:00-24:00 Asia/Tokyo"),
		Entry(nil, "Mon, 1st Sat, 3rd Sat", "Mon; 1st Sat; 3rd Sat"),
		Entry(nil, "Every day 9:00-17:00 utc", "09:00-17:00"),
		Entry(nil, "daily 22:00-00:00", "22:00-24:00"),
		Entry(nil, "Sun America/New York", "Sun America/New_York"),
		Entry(nil, "Sun america/port-au-prince", "Sun 00:00-24:00 America/Port-au-Prince"),
		Entry(nil, "Sun Japan", "Sun Asia/Tokyo"),
		Entry(nil, "Sun Etc/GMT-9", "Sun Asia/Tokyo"),
		Entry(nil, "Sat;\r\nSun;\r\n", "Sat,Sun"),
	)

	DescribeTable("refuses what is wrong or ambiguous, with the cure",
		func(text, cure string) {
			Expect(window.ParseSchedule(text)).Error().To(MatchError(ContainSubstring(cure)))
		},
		Entry(nil, "22:00-04:00 CEST", "abbreviation"),
		Entry(nil, "22:00-04:00 CET", "abbreviation"),
		Entry(nil, "Sun est", "America/New_York"),
		Entry(nil, "Sun IST", "abbreviation"),
		Entry(nil, "Sun 22:00-04:00 UTC+2", "offset"),
		Entry(nil, "Sun GMT - 5", "offset"),
		Entry(nil, "22:00-04:00 +02:00", "offset"),
		Entry(nil, "Sun Local", "differs from one machine to the next"),
		Entry(nil, "Sun Berlin", "did you mean Europe/Berlin?"),
		Entry(nil, "Sun Europe/Berln", "use an IANA name"),
		Entry(nil, "Sun Factory", "use an IANA name"),
		Entry(nil, "Sun ../UTC", "unknown zone"),
		Entry(nil, "0 22 * * 1-5", "cron"),
		Entry(nil, "0 22 1 1 0", "cron"),
		Entry(nil, "@weekly", "cron"),
		Entry(nil, "03:00-03:00", "00:00-24:00"),
		Entry(nil, "00:00-00:00", "equal start and end"),
		Entry(nil, "24:00-04:00", "start at 00:00"),
		Entry(nil, "22:00-28:00", "28:00 is not a time of day"),
		Entry(nil, "22:60-23:00", "22:60 is not a time of day"),
		Entry(nil, "22:00-24:01", "24:01 is not a time of day"),
		Entry(nil, "10:00pm-4:00am", "24-hour clock"),
		Entry(nil, "10:00-11:00 PM", "24-hour clock"),
		Entry(nil, "Mon 22:00", "HH:MM-HH:MM"),
		Entry(nil, "Mon 22-4", "HH:MM-HH:MM"),
		Entry(nil, "Mon 2200-0400", "HH:MM-HH:MM"),
		Entry(nil, "Mon 22:00:30-23:00", "HH:MM-HH:MM"),
		Entry(nil, "Mon 01:00-02:00,03:00-04:00", "two windows"),
		Entry(nil, "Mon 01:00-02:00\nTue 03:00-04:00", `separated by ";"`),
		Entry(nil, "22:00-04:00 Mon-Fri", "days come before the times"),
		Entry(nil, "Mnday 01:00-02:00", `"mnday" is not a day`),
		Entry(nil, "Mnday", "write days as Mon"),
		Entry(nil, "Mon Fri", "is not a day"),
		Entry(nil, "Mon,,Fri", "is not a day"),
		Entry(nil, "Mon-", "is not a day"),
		Entry(nil, "Mon-Mon", "one day or the whole week"),
		Entry(nil, "weekends", "name them"),
		Entry(nil, "6th Fri 01:00-02:00", "is not a day"),
		Entry(nil, "every second Tuesday", "is not a day"),
		Entry(nil, "2nd Mon-Fri", "take one weekday"),
		Entry(nil, "1st,3rd Sat", "1st Sat,3rd Sat"),
		Entry(nil, "2nd Tue,Thu", "weekly or monthly"),
		Entry(nil, "Sat; Sum 01:00-02:00", `window "Sum 01:00-02:00"`),
		Entry("a long window", strings.Repeat("Mon,", 100), "the most is 256"),
		Entry("a long list", strings.Repeat(";", 20000), "20000 bytes long"),
		Entry("many windows", strings.Repeat("Mon;", 65), "more than 64 windows"),
	)

	It("refuses an empty list, which could mean never or always", func() {
		for _, text := range []string{"", " \r\n", ";", " ; ; "} {
			Expect(window.ParseSchedule(text)).Error().To(MatchError(ContainSubstring("is empty")))
			Expect(window.Parse(text)).Error().To(MatchError(ContainSubstring("is empty")))
		}
	})

	It("takes one window where one is wanted", func() {
		Expect(window.Parse("Sat;")).To(HaveField("String()", "Sat"))
		Expect(window.Parse("Sat; Sun")).Error().To(MatchError(ContainSubstring("an entry of its own")))
	})
})
