package converge_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/seeded"
)

func TestConverge(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Converge")
}

var _ = BeforeSuite(func() { Expect(seeded.Properties(150)).To(Succeed()) })
