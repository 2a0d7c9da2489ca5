// Package labtest ties the life of a lab to a Ginkgo spec or suite.
package labtest

import (
	"context"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

// Start returns a lab that runs until the clean-up of the calling node. That fails if the lab's Err does. The
// logs are kept then, and if the calling spec fails; a suite that shares a lab must call KeepLogs for its specs.
func Start(ctx context.Context, options lab.Options) *lab.Lab {
	ginkgo.GinkgoHelper()
	if options.Progress == nil {
		options.Progress = ginkgo.GinkgoWriter
	}
	l, err := lab.Start(ctx, options)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	ginkgo.DeferCleanup(func() {
		defer l.Stop()
		err := l.Err()
		if err != nil || ginkgo.CurrentSpecReport().Failed() {
			l.KeepLogs()
		}
		gomega.Expect(err).NotTo(gomega.HaveOccurred())
	})
	return l
}
