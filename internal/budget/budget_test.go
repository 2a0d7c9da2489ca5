package budget_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/budget"
)

var _ = Describe("A limit", func() {
	DescribeTable("allows so many of a group",
		func(text string, desired, allowed int) {
			limit, err := budget.Parse(text)
			Expect(err).NotTo(HaveOccurred())
			Expect(limit.Of(desired)).To(Equal(allowed))
			Expect(budget.Parse(limit.String())).To(Equal(limit))
		},
		Entry("a count", "2", 10, 2),
		Entry("a count above the group's size", "20", 3, 20),
		Entry("a leading zero, which is not octal", "010", 50, 10),
		Entry("a percentage, rounded down", "25%", 11, 2),
		Entry("a percentage that floating point would round wrongly", "29%", 100, 29),
		Entry("a small percentage, at least 1", "10%", 3, 1),
		Entry("the whole group", "100%", 7, 7),
		Entry("0", "0", 10, 0),
		Entry("0%", "0%", 10, 0),
		Entry("stray spaces", "\t50\u00a0% \r\n", 10, 5),
	)

	DescribeTable("is refused with the cause",
		func(text, cause string) {
			Expect(budget.Parse(text)).Error().To(MatchError(ContainSubstring(cause)))
		},
		Entry(nil, " ", "empty"),
		Entry(nil, "two", "write a count such as 2"),
		Entry(nil, "%", "not a limit"),
		Entry(nil, "1 0", "not a limit"),
		Entry(nil, "1/4", "not a limit"),
		Entry(nil, "0x10", "not a limit"),
		Entry(nil, "0.25", "not a whole number"),
		Entry(nil, "12,5%", "not a whole number"),
		Entry(nil, "-1", "negative"),
		Entry(nil, "101%", `the most is "100%"`),
		Entry(nil, "99999999999", "too large"),
		Entry("too long", strings.Repeat("1", 1000), "1000 bytes long"),
	)

	It("reads both forms of an API field", func() {
		Expect(budget.FromIntOrString(intstr.FromInt32(3))).To(HaveField("String()", "3"))
		Expect(budget.FromIntOrString(intstr.FromString("30%"))).To(HaveField("String()", "30%"))
		Expect(budget.FromIntOrString(intstr.FromInt32(-3))).Error().To(MatchError(ContainSubstring("negative")))
	})

	It("allows none when it is the zero value", func() {
		Expect(budget.Limit{}.Of(10)).To(BeZero())
	})
})
