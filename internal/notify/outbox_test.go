package notify_test

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify"
)

var _ = Describe("The outbox", Ordered, func() {
	var (
		admin   client.Client
		outbox  *notify.Outbox
		mutex   sync.Mutex
		reports []string
	)
	reported := func() []string {
		mutex.Lock()
		defer mutex.Unlock()
		return append([]string(nil), reports...)
	}
	post := func(ctx context.Context, secret, text string) {
		outbox.Post(ctx, notify.Letter{Notice: notify.Notice{Namespace: metav1.NamespaceDefault, Text: text}, Secret: secret})
	}

	BeforeAll(func(ctx SpecContext) {
		server, err := apiserver.Start(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Stop)
		server.Config.QPS = -1
		admin, err = client.New(server.Config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		for name, data := range map[string]map[string]string{
			"dead": {"url": "https://example.org/dead"}, "live": {"url": "https://example.org/live"}, "keyless": {"address": "https://example.org/"},
		} {
			Expect(admin.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}, StringData: data})).To(Succeed())
		}
	})

	BeforeEach(func() {
		reports = nil
		outbox = &notify.Outbox{Secrets: admin, Retries: wait.Backoff{Steps: 3, Duration: time.Millisecond}, Report: func(l notify.Letter, result notify.Result, err error) {
			mutex.Lock()
			defer mutex.Unlock()
			line := l.Secret + " " + l.Text + " " + string(result)
			if err != nil {
				line += ": " + err.Error()
			}
			reports = append(reports, line)
		}}
	})

	It("tries again, and keeps the order", func(ctx SpecContext) {
		var tries atomic.Int32
		n := newInternet(func(w http.ResponseWriter, _ *http.Request) {
			if tries.Add(1) <= 2 {
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		post(ctx, "live", "a")
		post(ctx, "live", "b")
		Eventually(reported).Should(Equal([]string{"live a sent", "live b sent"}))
		Expect(n.got()).To(HaveLen(4))
	})

	It("gives up, and says why", func(ctx SpecContext) {
		n := newInternet(http.NotFound)
		for _, secret := range []string{"live", "keyless", "absent"} {
			post(ctx, secret, "a")
		}
		Eventually(reported).Should(ConsistOf(
			MatchRegexp("^live a failed: .*404"), MatchRegexp("^keyless a failed: .*no key url"), MatchRegexp("^absent a failed: .*does not exist")))
		Expect(n.got()).To(HaveLen(3))
	})

	It("serves others while one hangs, and drops that one's oldest letters", func(ctx SpecContext) {
		release := make(chan struct{})
		n := newInternet(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/dead" {
				<-release
			}
		})
		post(ctx, "dead", "first")
		Eventually(n.got).Should(HaveLen(1))
		for i := range 202 {
			post(ctx, "dead", strconv.Itoa(i))
		}
		post(ctx, "live", "a")
		Eventually(reported).Should(Equal([]string{"dead 0 dropped", "dead 1 dropped", "live a sent"}))

		close(release)
		Eventually(reported).Should(HaveLen(204))
		Expect(reported()[203]).To(Equal("dead 201 sent"))
	})
})
