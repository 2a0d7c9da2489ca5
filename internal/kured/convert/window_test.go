package convert_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The window", func() {
	DescribeTable("is written as", func(flags string, windows ...string) {
		Expect(with(strings.Fields(flags)...).result().Spec.Windows).To(HaveExactElements(windows))
	},
		Entry("none, by default", ""),
		Entry("none, for a night that has no gap", "--start-time=4:00 --end-time=03:59:59"),
		Entry("whole days, with the default end", "--reboot-days=su,6,", "Sat,Sun 00:00-24:00 UTC"),
		Entry("two parts of the same day, for a night", "--reboot-days=sat --start-time=22:00 --end-time=4am", "Sat 00:00-04:00 UTC", "Sat 22:00-24:00 UTC"),
		Entry("one night, for every day", "--start-time=10pm --end-time=4 --time-zone=Asia/Tokyo", "daily 22:00-04:00 Asia/Tokyo"),
		Entry("the evening alone, for an end at midnight", "--start-time=22 --end-time=12am", "daily 22:00-24:00 UTC"),
		Entry("the minutes within", "--start-time=01:00:01 --end-time=02:00:58", "daily 01:01-02:00 UTC"),
		Entry("all days of a flag that is repeated", "--reboot-days mon --reboot-days=Wednesday", "Mon,Wed 00:00-24:00 UTC"),
		Entry("the zone that an abbreviation stands for", "--reboot-days=mon --time-zone=CET", "Mon 00:00-24:00 Europe/Brussels"),
	)

	It("says what the seconds and the night mean", func() {
		Expect(with("--reboot-days=sat", "--start-time=22:00:30", "--end-time=4:00").result()).To(And(
			note("opens at 22:01, and not at 22:00:30"), note("closes at 04:00 sharp"), note(`write "Sat 22:01-04:00 UTC"`), Not(note("daylight"))))
	})

	It("gives the instants at which daylight saving parts the two", func() {
		Expect(with("--start-time=2:30", "--end-time=5:00", "--time-zone=Europe/Berlin").result()).To(And(
			note("from 2027-03-28T01:00:00Z until 2027-03-28T01:30:00Z the policy is open and kured is not"),
			note("from 2027-10-31T00:30:00Z until 2027-10-31T01:00:00Z the policy is open and kured is not"), HaveField("ClockChanges", HaveLen(2))))
		Expect(with("--start-time=2am", "--end-time=5am", "--time-zone=America/New_York").result()).To(
			note("from 2027-03-14T06:00:00Z until 2027-03-14T07:00:00Z kured is open and the policy is not"))
	})

	It("reads a spelling that has one meaning, and says that kured does not", func() {
		Expect(with("--reboot-days=mon, tue", "--start-time=9:30 PM").result()).To(And(
			openOn("Mon,Tue 21:30-24:00 UTC"), note(`not start with the space in " tue"`), note(`not start with the spelling "9:30 PM"`)))
	})

	It("takes Local from the container, and does not guess the node's", func() {
		local := func() *setup { return with("--reboot-days=mon", "--time-zone=Local") }
		Expect(local().result()).To(And(openOn("Mon 00:00-24:00 UTC"), note("Local is the container's zone")))
		Expect(local().container("env: [{name: TZ, value: Asia/Tokyo}]").result()).To(openOn("Mon 00:00-24:00 Asia/Tokyo"))
		Expect(local().container("volumeMounts: [{name: zone, mountPath: /etc/localtime}]").refusal()).To(because("--time-zone is Local"))
	})

	DescribeTable("is refused", func(flags, cause string) {
		Expect(with(strings.Fields(flags)...).refusal()).To(because(cause))
	},
		Entry(nil, "--start-time=3:00 --end-time=3am", "less than a whole minute"),
		Entry(nil, "--reboot-days=", "names no day"),
		Entry(nil, "--reboot-days=mon-fri", `"mon-fri" in --reboot-days is no day`),
		Entry(nil, "--reboot-days=7", "is no day"),
		Entry(nil, "--end-time=24:00", "no time of day"),
		Entry(nil, `--start-time="22:00"`, "no shell removes the quotes"),
		Entry(nil, "--time-zone=Europe/Atlantis", "IANA name"),
		Entry(nil, "--time-zone=UTC;Sun", "IANA name"),
	)
})
