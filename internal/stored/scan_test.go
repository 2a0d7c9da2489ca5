package stored

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// Each has every key that its scanner knows.
const (
	scannedLastBoot = `{"bootID":"b","after":"2027-03-01T10:00:00.5Z","cancelled":"2027-03-01T10:01:00Z","cancelledNeed":"2027-03-01T10:02:00Z",` +
		`"skipped":"s","cancelledProfile":"2027-03-01T10:03:00Z","attempts":2,"attemptedAt":"2027-03-01T10:04:00Z"}`
	scannedDetection = `{"bootID":"b","bootedAt":"2027-03-01T10:00:00Z","probe":{"at":"2027-03-01T10:01:00Z","checks":"c","pod":"p","need":"Yes",` +
		`"message":"m","busy":"apt","stamp":"s","changedAt":"2027-03-01T10:02:00Z","restlessSince":"2027-03-01T10:03:00Z","failures":10},` +
		`"neededSince":"2027-03-01T10:04:00Z","need":"n"}`
	scannedProgress = `{"queuedAt":"2027-03-01T10:00:00Z","policies":["a","b"],"declines":1,"faults":2,"misfires":3,"cause":{"reason":"r","message":"m"},` +
		`"notBefore":"2027-03-01T10:01:00Z","gaveUp":true,"fellBack":true,"kernelBefore":"6.8"}`
	scannedHostState = `{"applied":{"checksum":"c","host":"h","revisions":{"a":"1","b":"2"},"items":{"file:/a":{"profile":"a","value":"v","action":"Restart",` +
		`"restart":["u"]},"file:/b":{"profile":"b"}}},"lost":true,"wanted":{"checksum":"w","action":"Drain","changed":{"a":"3"},"since":"2027-03-01T10:00:00Z",` +
		`"retryAt":"2027-03-01T10:01:00Z"},"trouble":{"reason":"r"},"last":{"id":"i","reboot":"r","bootID":"b","checksum":"l","changed":{"a":"1"},` +
		`"since":"2027-03-01T10:02:00Z","outcome":"Applied","message":"m","at":"2027-03-01T10:03:00Z","partial":true,"misses":4,"blamed":true,"taintedBoot":"t"},` +
		`"drift":{"host":["file:/a"],"checkedAt":"2027-03-01T10:04:00Z","problem":"p","node":["label:a"],"foundAt":"2027-03-01T10:05:00Z"}}`
)

type scannable[T value] interface {
	*T
	scan(text string) bool
}

// scans reports whether the scanner takes a text, and fails if encoding/json then reads it otherwise.
func scans[T value, P scannable[T]](g Gomega, text string) bool {
	var scanned T
	if !P(&scanned).scan(text) {
		return false
	}
	g.Expect(read[T](map[string]string{"key": text}, "key")).To(Equal(scanned), text)
	return true
}

func scansAny(g Gomega, text string) []bool {
	return []bool{scans[LastBoot](g, text), scans[Detection](g, text), scans[Progress](g, text), scans[HostState](g, text)}
}

func scansAsWritten[T value, P scannable[T]](text string) {
	var v T
	Expect(json.Unmarshal([]byte(text), &v)).To(Succeed())
	Expect(json.Marshal(v)).To(BeEquivalentTo(text), "it is spelt as we write it")
	Expect(scans[T, P](Default, text)).To(BeTrue())
}

var _ = Describe("The scanner", func() {
	It("reads what we write as encoding/json does", func() {
		scansAsWritten[LastBoot](scannedLastBoot)
		scansAsWritten[Detection](scannedDetection)
		scansAsWritten[Progress](scannedProgress)
		scansAsWritten[HostState](scannedHostState)
	})

	It("reads no text otherwise that is one byte off", func() {
		for _, text := range []string{scannedLastBoot, scannedDetection, scannedProgress, scannedHostState} {
			for i := range len(text) {
				for _, other := range []string{"", `"`, `\`, ",", "}", "0", "\n", "\xff", text[i:i+1] + text[i:i+1]} {
					scansAny(Default, text[:i]+other+text[i+1:])
				}
			}
		}
	})

	DescribeTable("leaves to encoding/json", func(text string) {
		Expect(scansAny(Default, text)).To(HaveEach(BeFalse()))
	},
		Entry("a key of a later release", `{"bootID":"b","more":1}`),
		Entry("another order", `{"after":"2027-03-01T10:00:00Z","bootID":"b"}`),
		Entry("spaces", `{"bootID": "b"}`),
		Entry("an escape", `{"bootID":"\u003c"}`),
		Entry("a zone", `{"after":"2027-03-01T10:00:00+24:00"}`),
		Entry("a comma too many", `{"bootID":"b",}`),
	)
})

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{scannedLastBoot, scannedDetection, scannedProgress, scannedHostState, `{}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { scansAny(NewWithT(t), text) })
}
