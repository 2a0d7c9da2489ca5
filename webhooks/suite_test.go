package webhooks_test

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/fleet"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/observe"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/webhooks"
)

const (
	maxPasses = 2
	patience  = time.Minute
)

// The specs write to a real API server, which calls the webhooks as config/webhook tells it to.
var (
	config *rest.Config
	scheme = runtime.NewScheme()
	served *watchedServer
	// cached is what the webhooks read Machines from.
	cached client.Reader
	// reviewsFail keeps the webhooks' access reviews from reaching the API server.
	reviewsFail atomic.Bool

	// Each spec gets a namespace, and a client whose warnings are collected.
	namespace string
	user      client.Client
	warnings  warningList
)

func TestWebhooks(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Webhooks")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	ctrl.SetLogger(GinkgoLogr)
	types := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, clusterv1.AddToScheme, controlplanev1.AddToScheme, rebootv1.AddToScheme)
	Expect(types.AddToScheme(scheme)).To(Succeed())
	clusterAPI, err := workspace.ClusterAPI(ctx)
	Expect(err).NotTo(HaveOccurred())

	env := &envtest.Environment{
		CRDDirectoryPaths: []string{
			"../config/crd/bases",
			filepath.Join(clusterAPI.Dir, "core/config/crd/bases"),
			filepath.Join(clusterAPI.Dir, "controlplane/kubeadm/config/crd/bases"),
		},
		ErrorIfCRDPathMissing: true,
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{"../config/webhook/manifests.yaml"}, LocalServingHost: "127.0.0.1"},
	}
	server, err := apiserver.StartEnvironment(ctx, env)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)
	config = server.Config
	serveWebhooks(env.WebhookInstallOptions)

	// The API server learns of the configuration through a watch.
	namespace = metav1.NamespaceDefault
	Eventually(func() error {
		return connect("test").Create(ctx, policy("probe", "never"), client.DryRunAll)
	}).WithTimeout(patience).Should(MatchError(ContainSubstring("spec.windows[0]")))
})

func serveWebhooks(at envtest.WebhookInstallOptions) {
	served = &watchedServer{Server: webhook.NewServer(webhook.Options{
		Host: at.LocalServingHost, Port: at.LocalServingPort, CertDir: at.LocalServingCertDir,
	})}
	own := rest.CopyConfig(config)
	own.Wrap(func(next http.RoundTripper) http.RoundTripper { return reviewBreaker{next} })
	mgr, err := ctrl.NewManager(own, ctrl.Options{Scheme: scheme, WebhookServer: served, Metrics: metricsserver.Options{BindAddress: "0"}})
	Expect(err).NotTo(HaveOccurred())
	Expect(webhooks.RebootPolicy{Reader: mgr.GetAPIReader()}.SetupWithManager(mgr)).To(Succeed())
	Expect(webhooks.HostProfile{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}.SetupWithManager(mgr)).To(Succeed())
	Expect(webhooks.Annotations{Reader: mgr.GetAPIReader()}.SetupWithManager(mgr)).To(Succeed())
	Expect(webhooks.Steering{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}.SetupWithManager(mgr)).To(Succeed())
	Expect(webhooks.Rollouts{Reader: mgr.GetAPIReader()}.SetupWithManager(mgr)).To(Succeed())

	ctx, cancel := context.WithCancel(context.Background())
	workloads, err := workload.Connect(ctx, mgr, workload.Options{UserAgent: "webhooks", QPS: 20, Burst: 30, Concurrency: 1})
	Expect(err).NotTo(HaveOccurred())
	Expect(webhooks.MachineReboot{
		Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Workloads: workloads, Observer: &observe.Observer{Workloads: workloads}, Ledger: &fleet.Ledger{},
	}.SetupWithManager(mgr)).To(Succeed())
	Expect(webhooks.RollingReboot{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Workloads: workloads, MaxPasses: maxPasses}.SetupWithManager(mgr)).To(Succeed())

	ended := make(chan error)
	go func() { ended <- mgr.Start(ctx) }()
	DeferCleanup(func() error {
		cancel()
		return <-ended
	})
	Expect(mgr.GetCache().WaitForCacheSync(ctx)).To(BeTrue())
	cached = mgr.GetClient()
}

var _ = BeforeEach(func(ctx SpecContext) {
	user, warnings = connect("kubectl"), nil
	var err error
	namespace, err = apiserver.NewNamespace(ctx, user)
	Expect(err).NotTo(HaveOccurred())
})

func connect(program string) client.Client {
	GinkgoHelper()
	own := rest.CopyConfig(config)
	own.UserAgent = program + "/v1 (linux/amd64)"
	own.WarningHandlerWithContext = &warnings
	c, err := client.New(own, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	return c
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

type warningList []string

func (w *warningList) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	*w = append(*w, text)
}

// watchedServer counts the calls to the webhooks, and can make them fail.
type watchedServer struct {
	webhook.Server
	calls atomic.Int64
	down  atomic.Bool
}

func (s *watchedServer) Register(path string, hook http.Handler) {
	s.Server.Register(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.calls.Add(1)
		if s.down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		hook.ServeHTTP(w, r)
	}))
}

type reviewBreaker struct{ next http.RoundTripper }

func (b reviewBreaker) RoundTrip(request *http.Request) (*http.Response, error) {
	if reviewsFail.Load() && strings.HasSuffix(request.URL.Path, "/subjectaccessreviews") {
		return nil, errors.New("connection lost")
	}
	return b.next.RoundTrip(request)
}

func whileDown(step func()) {
	served.down.Store(true)
	defer served.down.Store(false)
	step()
}

func callsDuring(step func()) int64 {
	before := served.calls.Load()
	step()
	return served.calls.Load() - before
}
