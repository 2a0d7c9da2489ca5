package hooks_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hooks"
)

// The API server has no controllers, so specs write each status themselves.
var (
	admin client.Client
	// stranger is a user who may do nothing.
	stranger client.Client
	// Each spec gets a namespace, and a Runner for a record in it.
	namespace string
	runner    hooks.Runner
)

func TestHooks(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Hooks")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	log.SetLogger(GinkgoLogr)
	server, err := apiserver.Start(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)
	admin, err = client.New(server.Config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	stranger, err = server.Stranger()
	Expect(err).NotTo(HaveOccurred())
})

var _ = BeforeEach(func(ctx SpecContext) {
	var err error
	namespace, err = apiserver.NewNamespace(ctx, admin)
	Expect(err).NotTo(HaveOccurred())
	runner = hooks.Runner{Workload: admin, Subject: hooks.Subject{
		Namespace: namespace, Cluster: "prod", Machine: "w1", Node: "node-1", Reboot: "request", StartedAt: time.Now(),
	}}
})
