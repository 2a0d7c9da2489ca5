package checker_test

import (
	"context"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

// One API server stands for both clusters. No controller runs: the specs play every part.
var (
	ctx    = context.Background()
	config *rest.Config
	api    client.WithWatch
)

func TestChecker(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Checker")
}

var _ = BeforeSuite(func() {
	log.SetLogger(GinkgoLogr)
	clusterAPI, err := workspace.ClusterAPI(ctx)
	Expect(err).NotTo(HaveOccurred())
	server, err := apiserver.Start(ctx,
		filepath.Join("..", "..", "config", "crd", "bases"),
		filepath.Join(clusterAPI.Dir, "core", "config", "crd", "bases"))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)

	Expect(clusterv1.AddToScheme(scheme.Scheme)).To(Succeed())
	Expect(rebootv1.AddToScheme(scheme.Scheme)).To(Succeed())
	config = server.Config
	api, err = client.NewWithWatch(config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	Expect(api.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: rebootv1.HostNamespace}})).To(Succeed())
})
