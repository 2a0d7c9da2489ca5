package helper_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

const lockVariable = "HELPER_TEST_LOCK"

// TestMain lets this program play a package manager, which holds a lock until its input ends.
func TestMain(m *testing.M) {
	kind, err := strconv.Atoi(os.Getenv(lockVariable))
	if err != nil {
		os.Exit(m.Run())
	}
	file, _ := os.Create("lock")
	fmt.Println(syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: int16(kind)}))
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = file.Close()
}

// start runs a real process of some name. The host's /proc shows the kernel's real locks, and no process but those started.
func (h *fakeHost) start(name string, lock int) (stop func()) {
	self, err := os.Executable()
	Expect(err).NotTo(HaveOccurred())
	h.link("/"+name+"/"+name, self)
	cmd := exec.Command(h.at("/" + name + "/" + name))
	cmd.Dir, cmd.Env = h.at("/"+name), []string{fmt.Sprint(lockVariable, "=", lock)}
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	Expect(cmd.Start()).To(Succeed())
	stop = func() { _, _ = input.Close(), cmd.Wait() }
	DeferCleanup(stop)
	Expect(bufio.NewReader(output).ReadString('\n')).To(Equal("<nil>\n"))

	Expect(os.Remove(h.at("/proc/locks"))).To(Succeed())
	for _, path := range []string{"/proc/locks", fmt.Sprint("/proc/", cmd.Process.Pid)} {
		h.link(path, path)
	}
	return stop
}

var _ = Describe("A package manager", func() {
	var host *fakeHost
	BeforeEach(func() { host = newHost() })

	DescribeTable("is seen by the probe",
		func(name string, lock int, busy string) {
			host.start(name, lock)
			Expect(host.probe(forSentinel)).To(And(HaveField("Busy", busy), HaveField("Need", helper.No)))
		},
		Entry("dpkg with its lock", "dpkg", syscall.F_WRLCK, "dpkg"),
		Entry("an unattended upgrade", "unattended-upgrade", syscall.F_WRLCK, "unattended-upgrades"),
		Entry("zypper, which has only a PID file", "zypper", syscall.F_UNLCK, "zypper"),
		Entry("transactional-update likewise", "transactional-update", syscall.F_UNLCK, "transactional-update"),
		Entry("but not the resident that waits for a shutdown", "unattended-upgrade-shutdown", syscall.F_UNLCK, ""),
		Entry("nor rpm as it reads", "rpm", syscall.F_RDLCK, ""),
		Entry("nor another program with a lock", "containerd", syscall.F_WRLCK, ""),
	)

	It("goes by the name of its driver", func() {
		host.start("dpkg", syscall.F_WRLCK)
		host.start("apt-get", syscall.F_WRLCK)
		Expect(host.probe(forSentinel)).To(HaveField("Busy", "apt-get"))
	})

	It("does not count in a container, or once it is dead", func() {
		host.write("/proc/70/status", "Name:\tdnf\nState:\tR (running)\nNSpid:\t70\t1\n")
		host.write("/proc/71/status", "Name:\tdnf\nState:\tZ (zombie)\nNSpid:\t71\n")
		Expect(host.probe(forSentinel)).To(HaveField("Busy", ""))
	})

	It("holds up every real method until it is done, unless it is to be ignored", func() {
		stop := host.start("dpkg", syscall.F_WRLCK)
		for _, method := range []helper.Method{helper.Signal, helper.Kexec, helper.Logind, helper.Command} {
			Expect(host.reboot(helper.Order{Method: method, Command: []string{"touch", host.at("/ran")}})).To(outcome(helper.Busy, "dpkg is at work"))
		}
		Expect(host.signals).To(BeEmpty())
		Expect(host.at("/ran")).NotTo(BeAnExistingFile())

		Expect(host.reboot(helper.Order{Method: helper.Simulate})).To(outcome(helper.Simulated, ""))
		Expect(host.reboot(helper.Order{IgnorePackageManager: true})).To(outcome(helper.Signalled, ""))
		stop()
		Expect(host.reboot(helper.Order{})).To(outcome(helper.Signalled, ""))
	})

	It("is not taken to be idle if the locks cannot be read", func() {
		Expect(os.Remove(host.at("/proc/locks"))).To(Succeed())
		Expect(host.reboot(helper.Order{})).To(outcome(helper.Failed, "cannot tell whether a package manager"))
		Expect(host.signals).To(BeEmpty())
	})
})
