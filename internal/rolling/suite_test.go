package rolling_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/seeded"
)

func TestRolling(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Rolling")
}

var _ = BeforeSuite(func() { Expect(seeded.Properties(100)).To(Succeed()) })
