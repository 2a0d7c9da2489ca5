// Package prometheustest ties the life of a real Prometheus to a Ginkgo spec or suite.
package prometheustest

import (
	"context"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus"
)

// Start returns a server that runs, in a directory of its own, until the clean-up of the calling node.
func Start(ctx context.Context, spec prometheus.Spec) *prometheus.Server {
	ginkgo.GinkgoHelper()
	spec.Dir = ginkgo.GinkgoT().TempDir()
	server, err := prometheus.Start(ctx, ginkgo.GinkgoWriter, spec)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	ginkgo.DeferCleanup(server.Stop)
	return server
}
