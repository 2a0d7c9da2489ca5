package kernel_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kernel"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

func FuzzReleases(f *testing.F) {
	f.Add("6.1.0-27-amd64", "6.1.0-28-amd64", "6.1")
	f.Add("5.14.0-427.13.1.el9_4.x86_64+debug", "5.15.0-200.131.27.el9uek.x86_64", "V6.8.0~rc1")
	f.Add("6.99999999999999999999", "", prosetest.Hostile(200))
	f.Fuzz(func(t *testing.T, a, b, c string) {
		g := NewWithT(t)
		g.Expect(kernel.Compare(a, a)).To(BeZero())
		g.Expect(kernel.Compare(a, b)).To(Equal(-kernel.Compare(b, a)))
		if kernel.Compare(a, b) <= 0 && kernel.Compare(b, c) <= 0 {
			g.Expect(kernel.Compare(a, c)).To(BeNumerically("<=", 0), "the order is transitive")
		}
		if err := kernel.Check(c); err != nil {
			g.Expect(err.Error()).To(prosetest.BeOneLine(1024))
			return
		}
		g.Expect(kernel.Behind(c, c)).To(BeFalse(), "a pass until this kernel would never end")
		variant := " " + strings.ToUpper(c) + "\r\n"
		if strings.ToLower(variant) == " "+strings.ToLower(c)+"\r\n" {
			g.Expect(kernel.Behind(a, variant)).To(Equal(kernel.Behind(a, c)))
			g.Expect(kernel.Flavour(variant)).To(Equal(kernel.Flavour(c)))
		}
	})
}

var _ = It("takes a release of 64 bytes, and no longer", func() {
	longest := "6.1-" + strings.Repeat("9", 60)
	Expect(kernel.Check(longest)).To(Succeed())
	Expect(kernel.Check(longest + "9")).To(MatchError(ContainSubstring("is not a kernel release")))
})
