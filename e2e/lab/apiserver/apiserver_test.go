package apiserver_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
)

func TestAPIServer(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "API server")
}

var _ = It("serves until it is stopped", func(ctx SpecContext) {
	server, err := apiserver.Start(ctx)
	Expect(err).NotTo(HaveOccurred())
	c, err := client.New(server.Config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	get := func() error { return c.Get(ctx, client.ObjectKey{Name: "default"}, &corev1.Namespace{}) }

	running := get()
	Expect(server.Stop()).To(Succeed())
	Expect(running).To(Succeed())
	Expect(get()).To(MatchError(ContainSubstring("connection refused")))
})
