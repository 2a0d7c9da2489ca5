package main_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("windows", func() {
	const nights = "Mon-Fri 22:00-04:00 Europe/Berlin"

	It("lists the open window first, whole, and follows daylight saving", func() {
		Expect(run("", "windows", nights, "--from", "2027-03-26T00:00:00Z", "-n", "3", "-o", "json")).To(printed(MatchJSON(`[
			{"start": "2027-03-25T21:00:00Z", "end": "2027-03-26T03:00:00Z"},
			{"start": "2027-03-26T21:00:00Z", "end": "2027-03-27T03:00:00Z"},
			{"start": "2027-03-29T20:00:00Z", "end": "2027-03-30T02:00:00Z"}]`)))
	})

	It("prints a table with the wall clock", func() {
		Expect(run("", "windows", "Sat 22:00-04:00 Europe/Berlin; Mon 9:00-9:30", "--from", "2027-03-26 01:00+01:00", "-n2")).To(printed(Equal(
			"START                  END                    LENGTH   IN Europe/Berlin\n" +
				"2027-03-27T21:00:00Z   2027-03-28T02:00:00Z   5h       Sat 27 Mar 22:00 CET to Sun 28 Mar 04:00 CEST\n" +
				"2027-03-29T09:00:00Z   2027-03-29T09:30:00Z   30m      Mon 29 Mar 11:00 CEST to Mon 29 Mar 11:30 CEST\n")))
	})

	It("lists five from the present unless told otherwise", func() {
		before := time.Now()
		var openings []struct{ Start, End time.Time }
		Expect(json.Unmarshal([]byte(run("", "windows", "03:00-04:00", "-o", "JSON").Stdout), &openings)).To(Succeed())
		Expect(openings).To(HaveLen(5))
		Expect(openings[0].End).To(BeTemporally(">", before))
		Expect(openings[0].End).To(BeTemporally("<=", time.Now().Add(24*time.Hour)))
	})

	It("prints a window that is always open once, with no bounds", func() {
		Expect(run("", "windows", "00:00-12:00; 12:00-24:00", "-o", "json")).To(printed(MatchJSON(`[{"start": null, "end": null}]`)))
	})

	It("owes nothing to the machine's zone or zone database", func() {
		// Go would look for zones in ZONEINFO first. There, Tokyo is a valid file that says UTC.
		counts := []byte{0, 0, 0, 1, 0, 0, 0, 4}
		utc := slices.Concat([]byte("TZif"), make([]byte, 32), counts, make([]byte, 6), []byte("UTC\x00"))
		Expect(time.LoadLocationFromTZData("Asia/Tokyo", utc)).Error().NotTo(HaveOccurred())
		database := GinkgoT().TempDir()
		Expect(os.Mkdir(filepath.Join(database, "Asia"), 0o700)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(database, "Asia", "Tokyo"), utc, 0o600)).To(Succeed())
		GinkgoT().Setenv("ZONEINFO", database)
		GinkgoT().Setenv("TZ", "America/Santiago")

		Expect(run("", "windows", "09:00-10:00 Asia/Tokyo; 05:00-06:00", "--from", "2027-03-26T00:00:00Z", "-n2", "-ojson")).To(printed(MatchJSON(`[
			{"start": "2027-03-26T00:00:00Z", "end": "2027-03-26T01:00:00Z"},
			{"start": "2027-03-26T05:00:00Z", "end": "2027-03-26T06:00:00Z"}]`)))
	})

	DescribeTable("exits 1 on bad input",
		func(cause string, args ...string) {
			Expect(run("", append([]string{"windows"}, args...)...)).To(refused(cause))
		},
		Entry(nil, "give a window"),
		Entry(nil, "is empty", ""),
		Entry(nil, "in quotes", "Mon-Fri", "22:00-04:00"),
		Entry(nil, "IANA", "22:00-04:00 Mars/Olympus"),
		Entry(nil, "equal start and end", "04:00-04:00"),
		Entry(nil, "has no zone", nights, "--from", "2027-03-26T00:00:00"),
		Entry(nil, "ask for 1 to", nights, "-n", "0"),
		Entry(nil, "ask for 1 to", nights, "-n", "1000000000"),
		Entry(nil, "table and json", nights, "-o", "xml"),
		Entry(nil, "windows --help", nights, "--frm"),
	)
})
