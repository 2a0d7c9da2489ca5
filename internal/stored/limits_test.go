package stored_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("What a workload cluster has a say in", func() {
	It("is no boot ID beyond 128 bytes, or with a control character", func() {
		longest := strings.Repeat("a", 128)
		Expect(stored.BootID(nil, longest)).To(Equal(longest))
		Expect(stored.BootID(nil, longest+"a")).To(BeEmpty())
		Expect(stored.BootID(nil, "a\x1b[2J")).To(BeEmpty())
	})

	It("is a short line as an order's method", func() {
		carrier := &metav1.ObjectMeta{}
		stored.Order{Method: rebootv1.MethodType(prosetest.Hostile(100 << 10))}.WriteTo(carrier)
		Expect(string(stored.OrderOf(carrier).Method)).To(prosetest.BeOneLine(2100))
	})

	It("is a baseline of at most 192 KiB", func() {
		sized := func(bytes int) stored.Baseline {
			const frame = `{"workloads":[{"kind":"","namespace":"","name":"","ready":0}]}`
			return stored.Baseline{Workloads: []stored.Workload{{Name: strings.Repeat("a", bytes-len(frame))}}}
		}
		Expect(sized(192 << 10).CheckSize()).To(Succeed())
		Expect(sized(192<<10 + 1).CheckSize()).To(MatchError(ContainSubstring("larger than 192 KiB")))
	})
})
