package guest_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/vm/guest"
)

func TestGuest(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Guest")
}

var _ = It("names the package to install when QEMU is missing", func(ctx SpecContext) {
	GinkgoT().Setenv("PATH", GinkgoT().TempDir())
	Expect(guest.Start(ctx, guest.Options{})).Error().To(MatchError(MatchRegexp(`apt-get install .*qemu-system-x86$`)))
})
