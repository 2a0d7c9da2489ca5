package tap_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/pki"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tap"
)

func TestTap(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Tap")
}

// echo answers a write with its body, and a watch with one event and no end. It wants the token "secret".
type echo struct{ writes atomic.Int32 }

func (e *echo) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Authorization") != "Bearer secret":
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Query().Has("watch"):
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Pod"}}`)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	default:
		e.writes.Add(1)
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = io.Copy(w, r.Body)
	}
}

var _ = Describe("A tap", func() {
	var (
		t      *tap.Tap
		server *echo
		as     func(agent, token string) *typedcorev1.CoreV1Client
	)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	create := func(ctx context.Context, c *typedcorev1.CoreV1Client, dryRun ...string) error {
		_, err := c.Pods("shop").Create(ctx, pod, metav1.CreateOptions{DryRun: dryRun})
		return err
	}

	BeforeEach(func() {
		server = &echo{}
		upstream := httptest.NewServer(server)
		DeferCleanup(upstream.Close)
		authority, err := pki.NewAuthority("tap")
		Expect(err).NotTo(HaveOccurred())
		serving, err := authority.Server(process.Loopback)
		Expect(err).NotTo(HaveOccurred())
		t, err = tap.Open(&rest.Config{Host: upstream.URL, BearerToken: "secret"}, serving, "ours")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(t.Close)
		as = func(agent, token string) *typedcorev1.CoreV1Client {
			return typedcorev1.NewForConfigOrDie(&rest.Config{
				Host: t.URL, UserAgent: agent, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: authority.PEM},
			})
		}
	})

	It("records the requests of its user agent only, and lends nobody its credentials", func(ctx SpecContext) {
		Expect(create(ctx, as("theirs", "secret"))).To(Succeed())
		Expect(create(ctx, as("ours", "secret"))).To(Succeed())
		Expect(create(ctx, as("ours", "secret"), metav1.DryRunAll)).To(Succeed())
		Expect(create(ctx, as("ours", ""))).To(Satisfy(apierrors.IsUnauthorized))

		Expect(t.Requests()).To(HaveExactElements(
			And(HaveField("String()", "create pods shop/web: 200"), HaveField("Write()", true), HaveField("Succeeded()", true)),
			And(HaveField("DryRun", true), HaveField("Write()", false)),
			HaveField("Succeeded()", false),
		))
	})

	It("passes on what a watch delivers while it is open", func(ctx SpecContext) {
		pods, err := as("ours", "secret").Pods("shop").Watch(ctx, metav1.ListOptions{})
		Expect(err).NotTo(HaveOccurred())
		defer pods.Stop()
		Expect((<-pods.ResultChan()).Object).To(BeAssignableToTypeOf(pod))
		Expect(t.Requests()).To(ConsistOf(HaveField("Verb", "watch")))
	})

	DescribeTable("breaks a write off", func(ctx SpecContext, see func(*tap.Call), landed int) {
		remove := t.Intercept(see)
		Expect(create(ctx, as("ours", "secret"))).NotTo(Succeed())
		Expect(server.writes.Load()).To(BeEquivalentTo(landed))
		remove()
		Expect(create(ctx, as("ours", "secret"))).To(Succeed())
	},
		Entry("before it lands", (*tap.Call).Drop, 0),
		Entry("after it has landed", func(c *tap.Call) { c.Forward(); c.Drop() }, 1),
	)

	It("holds back what a watch delivers, while it lags", func(ctx SpecContext) {
		const lag = 200 * time.Millisecond
		t.Lag(lag)
		began := time.Now()
		watch, err := as("ours", "secret").Pods("shop").Watch(ctx, metav1.ListOptions{})
		Expect(err).NotTo(HaveOccurred())
		defer watch.Stop()
		Eventually(ctx, watch.ResultChan()).Should(Receive(HaveField("Object", BeAssignableToTypeOf(pod))))
		Expect(time.Since(began)).To(BeNumerically(">=", lag))
	})

	It("throttles in the server's place", func(ctx SpecContext) {
		t.Intercept((*tap.Call).Throttle)
		err := as("ours", "secret").RESTClient().Post().Resource("nodes").Body(pod).MaxRetries(0).Do(ctx).Error()
		Expect(err).To(Satisfy(apierrors.IsTooManyRequests))
		Expect(server.writes.Load()).To(BeZero())
	})

	It("lands a write that it has held, although its sender has given up", func(ctx SpecContext) {
		sending, giveUp := context.WithCancel(ctx)
		release := make(chan struct{})
		t.Intercept(func(*tap.Call) { giveUp(); <-release })
		Expect(create(sending, as("ours", "secret"))).To(MatchError(context.Canceled))
		Expect(server.writes.Load()).To(BeZero())
		close(release)
		Eventually(ctx, server.writes.Load).Should(BeEquivalentTo(1))
	})
})
