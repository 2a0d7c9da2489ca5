package helper_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

const sentinel = "/var/run/reboot-required"

var forSentinel = helper.Checks{Sentinels: []string{sentinel}}

var _ = Describe("A probe", func() {
	var host *fakeHost
	BeforeEach(func() { host = newHost() })

	Describe("for sentinels", func() {
		It("says what it looked for", func() {
			Expect(host.probe(helper.Checks{Sentinels: []string{sentinel, " /etc/hostname/below\r\n"}})).To(Equal(helper.Report{
				BootID: bootID, Need: helper.No, UptimeSeconds: 4321, Message: sentinel + " does not exist; /etc/hostname/below does not exist",
			}))
		})

		It("follows an absolute link inside the host's root, and names the packages", func() {
			host.write("/run/reboot-required", "")
			Expect(host.probe(forSentinel)).To(answer(helper.Yes, sentinel+" exists"))
			host.write("/run/reboot-required.pkgs", "linux-image-amd64\r\nlibc6\n\nlibc6")
			Expect(host.probe(forSentinel)).To(answer(helper.Yes, sentinel+" exists, asked for by libc6, linux-image-amd64"))
		})

		It("never takes its own files for the host's", func() {
			own := newHost().at("/etc/hostname")
			host.link("/run/reboot-required", own)
			host.link("/run/up", strings.Repeat("../", 20)+own)
			Expect(host.probe(helper.Checks{Sentinels: []string{sentinel, "/run/up"}})).To(HaveField("Need", helper.No))
		})

		It("dates the need by the newest file", func() {
			host.write("/run/reboot-required", "")
			host.write("/run/reboot-required.pkgs", "libc6\n")
			host.age("/run/reboot-required", time.Hour)
			host.age("/run/reboot-required.pkgs", time.Minute)
			first := host.probe(forSentinel)
			Expect(first).To(And(HaveField("AgeSeconds", int64(60)), HaveField("Stamp", Not(BeEmpty()))))

			host.now = host.now.Add(time.Minute)
			Expect(host.probe(forSentinel)).To(And(HaveField("AgeSeconds", int64(120)), HaveField("Stamp", first.Stamp)))
			host.age("/run/reboot-required", -time.Minute)
			Expect(host.probe(forSentinel)).To(And(HaveField("AgeSeconds", int64(-60)), HaveField("Stamp", Not(Equal(first.Stamp)))))
		})

		It("gives a short, printable message whatever the list of packages is", func() {
			host.write("/run/reboot-required", "")
			Expect(syscall.Mkfifo(host.at("/run/reboot-required.pkgs"), 0o644)).To(Succeed())
			Expect(host.probe(forSentinel)).To(answer(helper.Yes, sentinel+" exists"))

			Expect(os.Remove(host.at("/run/reboot-required.pkgs"))).To(Succeed())
			host.write("/run/reboot-required.pkgs", "g f e d c b a")
			Expect(host.probe(forSentinel)).To(answer(helper.Yes, HaveSuffix("a, b, c, d, e and 2 more")))
			host.write("/run/reboot-required.pkgs", "\x1b[2J\xff"+strings.Repeat("<", 1<<20))
			Expect(host.probe(forSentinel)).To(answer(helper.Yes, Not(ContainSubstring("\x1b"))))
		})

		DescribeTable("does not say no",
			func(change func(), message string) {
				change()
				Expect(host.probe(forSentinel)).To(answer(helper.Unknown, ContainSubstring(message)))
			},
			Entry("with nothing mounted", func() { host.Root = GinkgoT().TempDir() }, "not mounted at /host"),
			Entry("without the mounts below the root", func() { Expect(os.RemoveAll(host.at("/proc"))).To(Succeed()) }, "cannot tell whether"),
			Entry("where it may not look", func() { host.closed = "/run" }, "cannot look for "+sentinel+": permission denied"),
			Entry("in a loop of links", func() { host.link("/run/reboot-required", sentinel) }, "too many levels"),
			Entry("of an unknown boot", func() { host.bootErr = errors.New("masked") }, "boot ID"),
		)
	})

	Describe("for a newer kernel", func() {
		checks := helper.Checks{NewerKernel: true}
		// Each is a release, and the parts of it that are there.
		install := func(kernels ...string) {
			paths := map[string]string{
				"modules": "/usr/lib/modules/%s/modules.dep", "image": "/boot/vmlinuz-%s", "initrd": "/boot/initrd.img-%s",
				"inner": "/usr/lib/modules/%s/vmlinuz",
			}
			for _, kernel := range kernels {
				release, parts, _ := strings.Cut(kernel, " ")
				for part := range strings.FieldsSeq(parts) {
					host.write(fmt.Sprintf(paths[part], release), "content")
				}
			}
		}
		const whole = " modules image initrd"
		none := answer(helper.No, "no installed kernel is newer than "+running)
		newer := answer(helper.Yes, "kernel 6.1.0-28-amd64 is installed and "+running+" is running")

		DescribeTable("counts what could be booted",
			func(want OmegaMatcher, kernels ...string) {
				install(kernels...)
				Expect(host.probe(checks)).To(want)
			},
			Entry("the newest of several", And(newer, HaveField("Stamp", Not(BeEmpty()))), running+whole, "6.1.0-9-amd64"+whole, "6.1.0-28-amd64"+whole),
			Entry("with the running one removed", newer, "6.1.0-28-amd64"+whole),
			Entry("on a host that needs no initrd", newer, running+" modules image", "6.1.0-28-amd64 modules image"),
			Entry("not an older one", none, running+whole, "6.1.0-9-amd64"+whole),
			Entry("not leftover modules", none, running+whole, "6.1.0-28-amd64 modules"),
			Entry("not one whose initrd is missing", none, running+whole, "6.1.0-28-amd64 modules image"),
			Entry("not a rescue kernel", none, running+whole, "9-rescue-0b9f image initrd"),
			Entry("not another flavour", none, running+whole, "6.1.0-28-rt-amd64"+whole, "6.1.0-28-amd64-dbg"+whole),
			Entry("and does not say no if it finds none", answer(helper.Unknown, HavePrefix("found no installed kernel")), running+" modules"),
		)

		It("needs /boot only if the image is nowhere else", func() {
			host.closed = "/boot"
			install(running+whole, "6.1.0-28-amd64"+whole)
			Expect(host.probe(checks)).To(answer(helper.Unknown, "cannot look for /boot/vmlinuz-6.1.0-28-amd64: permission denied"))
			install("6.1.0-28-amd64 inner")
			Expect(host.probe(checks)).To(newer)
		})
	})

	Describe("by a command", func() {
		shell := func(script string, notNeeded ...int32) helper.Checks {
			return helper.Checks{Command: []string{"sh", "-c", script}, NeededExitCodes: []int32{1, 102}, NotNeededExitCodes: notNeeded}
		}

		DescribeTable("goes by the exit code alone",
			func(checks helper.Checks, need helper.Answer, message string) {
				Expect(host.probe(checks)).To(And(answer(need, HavePrefix(message)), HaveField("Stamp", "")))
			},
			Entry("needed", shell("date; exit 102"), helper.Yes, "sh exited with 102"),
			Entry("0 by default", shell("exit 0"), helper.No, "sh exited with 0"),
			Entry("listed", shell("exit 5", 5), helper.No, "sh exited with 5"),
			Entry("0 where it is not listed", shell("exit 0", 5), helper.Unknown, "sh exited with 0, which is listed neither"),
			Entry("unlisted", shell("exit 127"), helper.Unknown, "sh exited with 127, which"),
			Entry("killed", shell("kill -KILL $$"), helper.Unknown, "sh was cut short"),
			Entry("missing", helper.Checks{Command: []string{"no-such-program"}, NeededExitCodes: []int32{1}}, helper.Unknown, "cannot run no-such-program"),
		)

		It("ends one that takes too long", func() {
			Expect(helper.Probe(shell("exec sleep 600").Args(time.Millisecond), host)).To(HaveField("Need", helper.Unknown))
		})

		It("lets a yes outweigh a failure, and a failure a no", func() {
			checks := shell("exit 9")
			checks.Sentinels = []string{sentinel}
			Expect(host.probe(checks)).To(answer(helper.Unknown, HavePrefix("sh exited with 9")))
			host.write("/run/reboot-required", "")
			Expect(host.probe(checks)).To(answer(helper.Yes, sentinel+" exists"))
		})
	})

	DescribeTable("refuses bad arguments",
		func(line, message string) {
			Expect(helper.Probe(strings.Fields(line), host)).To(answer(helper.Unknown, And(ContainSubstring(message), ContainSubstring("usage:"))))
		},
		Entry(nil, "probe", "no check given"),
		Entry(nil, "probe --sentinel=reboot-required", "absolute path"),
		Entry(nil, "probe -- true", "needs --needed-exit-code"),
		Entry(nil, "probe --needed-exit-code=256 -- true", "0 to 255"),
		Entry(nil, "probe --needed-exit-code=1 --not-needed-exit-code=1 -- true", "both"),
	)
})
