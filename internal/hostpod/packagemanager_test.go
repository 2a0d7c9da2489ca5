package hostpod_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
)

var _ = It("passes a package manager by with arguments that any helper takes", func() {
	deadline := time.Date(2027, 3, 1, 4, 0, 0, 0, time.UTC)
	container := hostpod.Pod(hostpod.Request{BootID: "boot", Deadline: deadline, IgnorePackageManager: true}).Spec.Containers[0]
	Expect(container.Args).To(Equal(helper.RebootArgs("boot", deadline)))
	Expect(container.Env).To(HaveLen(1))
	getenv := func(name string) string {
		return map[string]string{container.Env[0].Name: container.Env[0].Value}[name]
	}
	Expect(helper.WithEnvironment(container.Args, getenv)).To(ConsistOf(helper.Order{BootID: "boot", Deadline: deadline, IgnorePackageManager: true}.Args()))
	Expect(helper.WithEnvironment(container.Args, func(string) string { return "" })).To(Equal(container.Args))
})
