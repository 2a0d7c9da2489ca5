package kernel_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kernel"
)

func TestKernel(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Kernel releases")
}

var _ = DescribeTable("Compare puts the older first",
	func(older, newer string) {
		Expect(kernel.Compare(older, newer)).To(Equal(-1))
		Expect(kernel.Compare(newer, older)).To(Equal(1))
		Expect(kernel.Compare(older, " V"+older+"\r\n")).To(BeZero())
	},
	Entry(nil, "6.1.0-9-amd64", "6.1.0-28-amd64"),
	Entry(nil, "6.9.12-200.fc40.x86_64", "6.10.3-100.fc40.x86_64"),
	Entry(nil, "5.14.0-427.el9.x86_64", "5.14.0-427.13.1.el9_4.x86_64"),
	Entry(nil, "5.14.21-150500.55.7-default", "5.14.21-150500.55.65-default"),
	Entry(nil, "6.12.38+deb13-amd64", "6.12.43+deb13-amd64"),
	Entry(nil, "6.8-99", "6.8.1-1"),
	Entry(nil, "6.8~rc1", "6.8"),
	Entry(nil, "6.1.0-99999999999999999999", "6.1.0-100000000000000000000"),
)

var _ = DescribeTable("Behind",
	func(running, wanted string, behind bool) {
		Expect(kernel.Check(wanted)).To(Succeed())
		Expect(kernel.Behind(running, wanted)).To(Equal(behind))
	},
	Entry(nil, "6.1.0-28-cloud-amd64", "6.1.0-28", false),
	Entry(nil, "6.1.0-9-amd64", "6.1.0-28", true),
	Entry(nil, "6.1.0-2-amd64", "6.1.0-28", true),
	Entry(nil, "6.1.0-30-amd64", " v6.1.0-28\r\n", false),
	Entry(nil, "6.1.0-28-amd64", "6.1.0-28-cloud-amd64", false),
	Entry(nil, "6.1.0-27-cloud-amd64", "6.1.0-28-amd64", true),
	Entry(nil, "5.14.0-427.13.1.el9_4.x86_64", "5.14.0-427.13.1.el9_4", false),
	Entry(nil, "5.14.0-427.13.1.el9_4.aarch64", "5.14.0-427.13.1.EL9_4.x86_64", false),
	Entry(nil, "5.14.0-427.el9.x86_64", "5.14.0-427.13.1.el9_4", true),
	Entry(nil, "6.8.0-45-generic", "6.8", false),
	Entry(nil, "6.10.0-1-generic", "6.8", false),
	Entry(nil, "6.5.0-45-generic", "6.8", true),
	Entry(nil, "6.12.38+deb13-amd64", "6.12.38", false),
	Entry(nil, "", "6.8", true),
	Entry(nil, "unknown", "6.8", true),
)

var _ = DescribeTable("Check refuses",
	func(text string) {
		Expect(kernel.Check(text)).To(MatchError(And(ContainSubstring("is not a kernel release"), ContainSubstring("uname -r"))))
	},
	Entry(nil, ""), Entry(nil, "latest"), Entry(nil, "6"), Entry(nil, "6.1.x"), Entry(nil, ">=6.8"),
	Entry(nil, "linux-image-6.1.0-28-amd64"), Entry(nil, "6.1.0 28"), Entry("what is too long", "6.1-"+strings.Repeat("9", 99)),
)

var _ = DescribeTable("Flavour",
	func(release, flavour string) { Expect(kernel.Flavour(release)).To(Equal(flavour)) },
	Entry(nil, "6.1.0-28-cloud-amd64", "cloud-amd64"),
	Entry(nil, "6.1.0-0.deb11.7-amd64", "amd64"),
	Entry(nil, "6.12.38+deb13-amd64", "amd64"),
	Entry(nil, "6.8.0-45-generic-64k", "generic-64k"),
	Entry(nil, "5.14.0-427.13.1.el9_4.x86_64", ""),
	Entry(nil, "5.14.0-427.13.1.el9_4.x86_64+debug", "+debug"),
	Entry(nil, "3.10.0-1160.el7.x86_64.debug", ".debug"),
	Entry(nil, "5.15.0-205.149.5.1.el9uek.x86_64", "uek"),
	Entry(nil, "6.6.43", ""),
)
