package budget_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/budget"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

func FuzzLimit(f *testing.F) {
	for _, seed := range []string{"2", "25%", " 0 % ", "+007", "-1", "1,5", "101%", "2147483648", "", prosetest.Hostile(32), prosetest.Hostile(33)} {
		f.Add(seed, uint16(10))
	}
	f.Fuzz(func(t *testing.T, text string, size uint16) {
		g := NewWithT(t)
		limit, err := budget.Parse(text)
		if err != nil {
			g.Expect(err.Error()).To(prosetest.BeOneLine(256))
			return
		}
		g.Expect(budget.Parse(limit.String())).To(Equal(limit))
		g.Expect(budget.Parse("\t" + limit.String() + "\r\n")).To(Equal(limit))
		allowed := limit.Of(int(size))
		goes := allowed > 0
		g.Expect(goes).To(Equal(strings.ContainsAny(text, "123456789")), "only a zero stops reboots")
		if strings.Contains(text, "%") {
			g.Expect(allowed).To(BeNumerically("<=", max(size, 1)))
		}
	})
}

var _ = It("reads a limit of 32 bytes, and no longer", func() {
	Expect(budget.Parse(fmt.Sprintf("%32s", "2"))).To(HaveField("String()", "2"))
	Expect(budget.Parse(fmt.Sprintf("%33s", "2"))).Error().To(MatchError(ContainSubstring("33 bytes long")))
})
