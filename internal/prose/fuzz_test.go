package prose_test

import (
	"errors"
	"strings"
	"testing"
	"unicode"

	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

func FuzzText(f *testing.F) {
	for _, seed := range []string{"plain", " a  b ", "a\u00a0b\u2028", "tcp [::1]:5->[::1]:6", strings.Repeat("a ", 257), strings.Repeat("𝄞", 513), prosetest.Hostile(20000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		line := prosetest.BeOneLine(4*512 + len("..."))
		g.Expect([]string{prose.Text(text), prose.Failure(errors.New(text))}).To(HaveEach(line))
		g.Expect(prose.Text("\t" + strings.ReplaceAll(text, " ", "\r\n") + " ")).To(Equal(prose.Text(text)))

		words := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
		if len(words) > 512 {
			words = append(words[:512], '.', '.', '.')
		}
		g.Expect(prose.Text(text)).To(Equal(string(words)))
		g.Expect(prose.Message(prose.Text(text))).To(Equal(prose.Text(text)))

		g.Expect(strings.ReplaceAll(prose.Message(text), "\n", " ")).To(prosetest.BeOneLine(16<<10 + len("...")))
		g.Expect(strings.ReplaceAll(prose.Note(text), "\n", " ")).To(prosetest.BeOneLine(1024))
	})
}
