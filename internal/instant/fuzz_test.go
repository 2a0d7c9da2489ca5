package instant_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

func FuzzInstant(f *testing.F) {
	for _, seed := range []string{
		"2027-03-26T22:00:00Z", "2027-03-26 23:00 +0100 CET", "2027-03-26T22:00:00,5+01", "Fri Mar 26 22:00:00 UTC 2027", "20270326T220000Z",
		"Fri, 26 Mar 2027 22:00:00 GMT", "2027-02-30T00:00:00Z", "2027-03-26", "9999-12-31T23:59:59-10:00", prosetest.Hostile(128),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		at, err := instant.Parse(text)
		if err != nil {
			g.Expect(err.Error()).To(prosetest.BeOneLine(1024))
			return
		}
		g.Expect(at.Location()).To(Equal(time.UTC))
		if strict, err := time.Parse(time.RFC3339, text); err == nil {
			g.Expect(at).To(BeTemporally("==", strict))
		}
		if len(text) < 100 {
			g.Expect(instant.Parse(" " + strings.ToLower(text) + "\r\n")).To(Equal(at))
		}
		// An offset can put the first hours of 1970 before it.
		if !instant.Writable(at).IsZero() && at.Year() >= 1970 {
			g.Expect(instant.Parse(at.Format(time.RFC3339Nano))).To(Equal(at))
		}
	})
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"30d", "1d12h", "2 weeks, 3 days", "1.5h", "3M", "90", "999999999w", "0.1s", "1 " + strings.Repeat("x", 4096), prosetest.Hostile(64)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		length, err := instant.ParseDuration(text)
		if err != nil {
			g.Expect(err.Error()).To(prosetest.BeOneLine(256))
			return
		}
		g.Expect(length).To(BeNumerically(">=", time.Second))
		g.Expect(instant.ParseDuration(length.String())).To(BeNumerically("~", length, time.Microsecond))
		g.Expect(instant.ParseDuration("\t" + strings.ToLower(text) + "\r\n")).To(Equal(length))
	})
}

var _ = It("reads a time of 128 bytes, and no longer", func() {
	Expect(instant.Parse(fmt.Sprintf("%128s", "2027-03-26T22:00:00Z"))).NotTo(BeZero())
	Expect(instant.Parse(fmt.Sprintf("%129s", "2027-03-26T22:00:00Z"))).Error().To(MatchError(ContainSubstring("129 bytes long")))
})
