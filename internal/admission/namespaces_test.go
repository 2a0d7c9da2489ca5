package admission_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

var _ = It("names the Clusters that fill the fleet's limit only within a namespace", func() {
	down := admission.Tally{Unavailable: 1}
	tallies := map[string]admission.Tally{"shop/a": {}, "shop/b": down, "bank/a": down}
	Expect(admission.FleetFor("shop/a", tallies, admission.FleetLimits{MaxUnavailable: 2}).Busy).To(ConsistOf("shop/b", "other namespaces"))
})
