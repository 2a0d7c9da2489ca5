package notify_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

// FuzzReceiver only reads addresses. It sends nothing.
func FuzzReceiver(f *testing.F) {
	for _, seed := range []string{
		"https://example.invalid/hunter2hunter2?title=a", "slack://hook:hunter2hunter2@webhook", "https://hooks.slack.com/services/hunter2hunter2", "teams://hunter2hunter2@a/b/c?host=d",
		"https://a.webhook.office.com/webhookb2/hunter2hunter2@b/IncomingWebhook/c/d", "generic+http://example.invalid/hunter2hunter2?@a=b&$c=d", "generic://a/?template=hunter2hunter2",
		"https://a.logic.azure.com/hunter2hunter2", "\xff\xfeh\x00", prosetest.Hostile(100),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		g := NewWithT(t)
		_, err := notify.ParseReceiver([]byte(address))
		if err != nil {
			g.Expect(err.Error()).To(prosetest.BeOneLine(2100))
		} else if utf8.ValidString(address) && strings.HasPrefix(address, "http") && len(address) < 1000 {
			g.Expect(notify.ParseReceiver([]byte("\ufeff" + address + "\r\n"))).NotTo(BeNil())
		}
	})
}

var _ = It("reads a URL of 32 KiB, and no longer", func() {
	address := "https://example.invalid/"
	address += strings.Repeat("a", 32<<10-len(address))
	Expect(notify.ParseReceiver([]byte(address))).NotTo(BeNil())
	Expect(notify.ParseReceiver([]byte(address + "a"))).Error().To(MatchError("is larger than 32 KiB: give the URL alone"))
})
