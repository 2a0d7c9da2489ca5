package notify_test

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify"
)

const (
	token     = "hunter2hunter2hunter2xyz"
	slackPath = "hooks.slack.com/services/T00000000/B00000000/" + token
	uuid      = "11111111-2222-4333-8444-555555555555"
	teamsPath = "example.webhook.office.com/webhookb2/" + uuid + "@" + uuid + "/IncomingWebhook/0123456789abcdef0123456789abcdef/" + uuid + "/" + token
)

var failure = notify.Notice{
	Event: rebootv1.NotifyFailed, At: noon, Namespace: "prod", Cluster: "edge", Machine: "w1", Reboot: "w1-a", Reason: "Failed",
	Text: `it failed: <!channel> [mend it](https://example.org) "now" {{.x}} %s`,
}

func send(address string) error {
	receiver, err := notify.ParseReceiver([]byte(address))
	if err != nil {
		return err
	}
	return receiver.Send(failure)
}

func sent(address string) request {
	GinkgoHelper()
	n := newInternet(agree)
	Expect(send(address)).To(Succeed())
	Expect(n.got()).To(HaveLen(1))
	return n.got()[0]
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

var _ = Describe("A receiver", func() {
	DescribeTable("is Slack, and gets no mention from the text", func(address string) {
		got := sent(address)
		Expect(got.URL).To(Equal(slackPath))
		var payload struct{ Attachments []struct{ Text string } }
		Expect(json.Unmarshal([]byte(got.Body), &payload)).To(Succeed())
		Expect(payload.Attachments).To(ConsistOf(HaveField("Text", `it failed: &lt;!channel&gt; [mend it](https://example.org) "now" {{.x}} %s`)))
	},
		Entry("pasted", "https://"+slackPath),
		Entry("from echo on Windows", " https://"+slackPath+" \r\n"),
		Entry("from Notepad", "\ufeffhttps://"+slackPath),
		Entry("from PowerShell", utf16("https://"+slackPath+"\r\n")),
		Entry("quoted", `"https://`+slackPath+`"`),
		Entry("in capitals", "HTTPS://Hooks.Slack.com/services/T00000000/B00000000/"+token+"/"),
		Entry("in shoutrrr's form", "slack://hook:T00000000-B00000000-"+token+"@webhook"),
		Entry("in kured's older form", "slack://T00000000/B00000000/"+token),
	)

	DescribeTable("is a Teams connector, and gets no markup from the text", func(address string) {
		got := sent(address)
		Expect(got.URL).To(Equal(teamsPath))
		var payload struct{ Sections []struct{ Text string } }
		Expect(json.Unmarshal([]byte(got.Body), &payload)).To(Succeed())
		Expect(payload.Sections).To(ConsistOf(HaveField("Text", HavePrefix("it failed: &lt;!channel&gt; &#91;mend it]"))))
	},
		Entry("pasted", "https://"+teamsPath),
		Entry("wrapped", "teams+https://"+teamsPath),
		Entry("in shoutrrr's form", "teams://"+uuid+"@"+uuid+"/0123456789abcdef0123456789abcdef/"+uuid+"/"+token+"?host=example.webhook.office.com"),
	)

	DescribeTable("is a Teams workflow, and gets a card of plain text", func(host string) {
		path := host + "/workflows/1/triggers/manual/paths/invoke?api-version=1&sig=" + token + "&sp=%2Ftriggers%2Fmanual%2Frun"
		got := sent("https://" + path)
		Expect(got.URL).To(Equal(path))
		Expect(got.ContentType).To(Equal("application/json"))
		text, _ := json.Marshal(failure.Text)
		Expect(got.Body).To(MatchJSON(`{"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content":
			{"type": "AdaptiveCard", "version": "1.2", "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": ` + string(text) + `}]}]}}]}`))
	},
		Entry(nil, "prod-1.westeurope.logic.azure.com:443"),
		Entry(nil, "default1.a.environment.api.powerplatform.com:443"),
	)

	It("is any other webhook, and gets the fields as JSON at the URL as it was pasted", func() {
		got := sent("https://bot:" + token + "@example.org/in?method=add&title=a+b")
		Expect(got.URL).To(Equal("example.org/in?method=add&title=a+b"))
		Expect(got.ContentType).To(Equal("application/json"))
		Expect(got.Authorization).To(Equal("Basic " + base64.StdEncoding.EncodeToString([]byte("bot:"+token))))
		text, _ := json.Marshal(failure.Text)
		Expect(got.Body).To(MatchJSON(`{"event": "Failed", "time": "2027-03-01T12:00:00Z", "namespace": "prod", "cluster": "edge",
			"machine": "w1", "reboot": "w1-a", "reason": "Failed", "message": ` + string(text) + `}`))
	})

	DescribeTable("takes shoutrrr's settings", func(scheme string) {
		got := sent(scheme + "://example.org/in?template=json&messagekey=text&@authorization=Bearer+" + token)
		Expect(got).To(SatisfyAll(HaveField("URL", "example.org/in"), HaveField("Authorization", "Bearer "+token), HaveField("Body", ContainSubstring(`"text":"it failed`))))
	}, Entry(nil, "generic"), Entry(nil, "generic+https"))

	DescribeTable("is refused with the cure, and without the URL", func(address, cure string) {
		n := newInternet(agree)
		Expect(send(address)).To(SatisfyAll(MatchError(ContainSubstring(cure)), Not(MatchError(ContainSubstring("hunter2")))))
		Expect(n.got()).To(BeEmpty())
	},
		Entry("empty", "", "is not a URL"),
		Entry("with no scheme", slackPath, "https://"),
		Entry("encoded twice", base64.StdEncoding.EncodeToString([]byte("https://"+slackPath)), "twice"),
		Entry("two of them", "https://"+slackPath+"\nhttps://"+slackPath, "give one"),
		Entry("another service", "discord://"+token+"@1", "generic://"),
		Entry("half of Slack's", "https://hooks.slack.com/services/"+token, "not a whole slack URL"),
		Entry("half of Teams'", "https://example.webhook.office.com/"+token, "not a whole teams URL"),
		Entry("a bad setting", "generic://example.org/?disabletls="+token, "not a whole generic URL"),
	)

	DescribeTable("fails without showing the URL", func(address string, answer http.HandlerFunc, cause string) {
		newInternet(answer)
		Expect(send(address)).To(SatisfyAll(MatchError(ContainSubstring(cause)), Not(MatchError(ContainSubstring("hunter2")))))
	},
		Entry("on an error", "https://example.org/"+token, http.HandlerFunc(http.NotFoundHandler().ServeHTTP), "404"),
		Entry("on a broken connection", "https://example.org/"+token, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			panic(http.ErrAbortHandler)
		}), "EOF"),
		Entry("on a redirect", "https://example.org/"+token, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/login/"+token, http.StatusFound)
		}), "redirect"),
		Entry("on an answer that repeats it", "https://"+slackPath, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "no such hook: "+token, http.StatusNotFound)
		}), "no such hook"),
	)

	It("fails without showing a host that does not answer", func() {
		gone := httptest.NewServer(http.HandlerFunc(agree))
		gone.Close()
		Expect(send(gone.URL + "/in")).To(SatisfyAll(MatchError(ContainSubstring("refused")), Not(MatchError(ContainSubstring("127.0.0.1")))))
	})

	It("takes or refuses any piece of a URL, and never shows its token", func() {
		newInternet(http.NotFound)
		for _, whole := range []string{
			"https://" + slackPath, "slack://hook:T00000000-B00000000-" + token + "@webhook?title=a", "teams+https://" + teamsPath,
			"generic://bot:" + token + "@example.org/in?template=json&=&@=&$=&method=" + token,
		} {
			for cut := range whole {
				Expect(send(whole[:cut])).NotTo(MatchError(ContainSubstring("hunter2h")), whole[:cut])
				Expect(send(whole[:cut]+whole[cut+1:])).NotTo(MatchError(ContainSubstring("hunter2h")), "%s less byte %d", whole, cut)
			}
		}
	})

	It("does not read an endless answer to its end", func() {
		newInternet(func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				_, _ = w.Write([]byte(strings.Repeat("x", 4096)))
			}
		})
		response, err := http.Get("https://example.org/")
		Expect(err).NotTo(HaveOccurred())
		defer func() { _ = response.Body.Close() }()
		Expect(io.ReadAll(response.Body)).To(HaveLen(64 << 10))
	})
})
