package helper_test

import (
	"errors"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

var _ = Describe("The method", func() {
	var host *fakeHost
	BeforeEach(func() { host = newHost() })

	It("Kexec sends signal 40, and only to systemd", func() {
		Expect(host.reboot(helper.Order{Method: helper.Kexec})).To(outcome(helper.Signalled, bootID))
		host.init = "openrc-init"
		Expect(host.reboot(helper.Order{Method: helper.Kexec})).To(outcome(helper.NotSystemd, "Kexec"))
		Expect(host.signals).To(Equal([]int{40}))
	})

	Describe("Command", func() {
		run := func(command ...string) helper.Result {
			return host.reboot(helper.Order{Method: helper.Command, Command: command})
		}

		It("passes its arguments unchanged, under any init", func() {
			host.init = "openrc-init"
			seen := host.at("/seen")
			Expect(run("sh", "-c", `printf '%s|' "$@" >"$0"`, seen, "--method=Signal", "--", "", " a b ", "$(HOME)", "*")).To(outcome(helper.Signalled, "ran sh"))
			Expect(os.ReadFile(seen)).To(BeEquivalentTo("--method=Signal|--|| a b |$(HOME)|*|"))
			Expect(host.signals).To(BeEmpty())
		})

		DescribeTable("says that nothing was sent only if the program never ran",
			func(command []string, want helper.Outcome, message string) {
				Expect(run(command...)).To(outcome(want, message))
			},
			Entry("missing", []string{"no-such-program"}, helper.Failed, "cannot run no-such-program: the host has no such program"),
			Entry("a command line in one argument", []string{"true now"}, helper.Failed, "no such program"),
			Entry("not executable", []string{"/dev/null"}, helper.Failed, "permission denied"),
			Entry("failing", []string{"sh", "-c", "echo no bus >&2; exit 3"}, helper.Unconfirmed, "sh exited with 3: no bus"),
			Entry("killed", []string{"sh", "-c", "kill -TERM $$"}, helper.Unconfirmed, "sh was cut short: signal: terminated"),
		)

		It("runs nothing late, or on a node that is a container", func() {
			host.now = deadline
			Expect(run("touch", host.at("/ran"))).To(outcome(helper.Expired, "has passed"))
			host.initErr = errors.New("the node is a container")
			Expect(run("touch", host.at("/ran"))).To(outcome(helper.Failed, "container"))
			Expect(host.at("/ran")).NotTo(BeAnExistingFile())
		})
	})

	Describe("Simulate", func() {
		order := helper.Order{Method: helper.Simulate, Sentinels: []string{sentinel, "/run/absent", "/run/link"}}
		BeforeEach(func() {
			host.write("/run/reboot-required", "")
			host.write("/run/reboot-required.pkgs", "libc6\n")
			host.link("/run/link", "/etc/hostname")
		})

		It("clears the sentinels and nothing else, on a node that is a container", func() {
			host.initErr = errors.New("the node is a container")
			result := host.reboot(order)
			Expect(result).To(outcome(helper.Simulated, bootID))
			Expect(result.ExitCode()).To(BeZero())
			Expect(os.ReadDir(host.at("/run"))).To(ConsistOf(HaveField("Name()", "utmp")))
			Expect(host.at("/etc/hostname")).To(BeARegularFile())
			Expect(host.signals).To(BeEmpty())
		})

		DescribeTable("leaves them",
			func(change func(), want helper.Outcome, message string) {
				change()
				Expect(host.reboot(order)).To(outcome(want, message))
				Expect(host.at("/run/reboot-required")).To(BeARegularFile())
			},
			Entry("in another boot", func() { host.bootID = "next" }, helper.OtherBoot, "next"),
			Entry("when late", func() { host.now = deadline }, helper.Expired, "has passed"),
			Entry("where it may not look", func() { host.closed = "/var" }, helper.Failed, "cannot remove"),
			Entry("without the host's root", func() { Expect(os.RemoveAll(host.at("/etc"))).To(Succeed()) }, helper.Failed, "not mounted"),
		)
	})
})
