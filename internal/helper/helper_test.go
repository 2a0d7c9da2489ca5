package helper_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

func TestHelper(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Host helper")
}

const bootID = "0b9f6a52-3c1d-4e7a-9f10-5d2c8e4b7a61"

var deadline = time.Date(2027, 3, 1, 4, 0, 0, 0, time.UTC)

var _ = Describe("Run", func() {
	DescribeTable("sends signal 39 once",
		func(args []string) {
			host := newHost()
			result := helper.Run(args, host)
			Expect(result.Outcome).To(Equal(helper.Signalled))
			Expect(result.ExitCode()).To(BeZero())
			Expect(host.signals).To(Equal([]int{39}))
		},
		Entry("with the pod's arguments", helper.RebootArgs(bootID, deadline)),
		Entry("with arguments typed by hand", []string{"reboot", "--deadline", " 2027-03-01t05:00:00+01:00", "--boot-id", strings.ToUpper(bootID) + "\r\n"}),
	)

	DescribeTable("sends nothing",
		func(change func(*fakeHost), outcome helper.Outcome, exitCode int, message string) {
			host := newHost()
			change(host)
			result := helper.Run(helper.RebootArgs(bootID, deadline.Add(999*time.Millisecond)), host)
			Expect(host.signals).To(BeEmpty())
			Expect(result.Outcome).To(Equal(outcome))
			Expect(result.ExitCode()).To(Equal(exitCode))
			Expect(result.Message).To(ContainSubstring(message))
		},
		Entry("in another boot", func(h *fakeHost) { h.bootID = "next" }, helper.OtherBoot, 0, "in boot next"),
		Entry("in another boot, late as well", func(h *fakeHost) { h.bootID, h.now = "next", deadline.Add(time.Hour) }, helper.OtherBoot, 0, "next"),
		Entry("at the deadline", func(h *fakeHost) { h.now = deadline }, helper.Expired, 1, "2027-03-01T04:00:00Z"),
		Entry("if the deadline passes during the checks", func(h *fakeHost) { h.readTakes = 600 * time.Millisecond }, helper.Expired, 1, "has passed"),
		Entry("to another init", func(h *fakeHost) { h.init = "openrc-init\n" }, helper.NotSystemd, 1, `"openrc-init"`),
		Entry("to a systemd that is shutting down", func(h *fakeHost) { h.init = "systemd-shutdow\n" }, helper.NotSystemd, 1, "systemd-shutdow"),
		Entry("with an empty boot ID", func(h *fakeHost) { h.bootID = "\n" }, helper.Failed, 1, "empty boot ID"),
		Entry("with no boot ID", func(h *fakeHost) { h.bootErr = errors.New("masked") }, helper.Failed, 1, "masked"),
		Entry("to an unknown init", func(h *fakeHost) { h.initErr = errors.New("hidden") }, helper.Failed, 1, "hidden"),
		Entry("if the kernel refuses", func(h *fakeHost) { h.signalErr = os.ErrPermission }, helper.Failed, 1, "permission denied"),
	)

	DescribeTable("refuses bad arguments",
		func(line, message string) {
			host := newHost()
			result := helper.Run(strings.Fields(strings.ReplaceAll(line, "ID", bootID)), host)
			Expect(host.signals).To(BeEmpty())
			Expect(result.Outcome).To(Equal(helper.Failed))
			Expect(result.Message).To(And(ContainSubstring(message), ContainSubstring("usage:")))
		},
		Entry(nil, "", "no command"),
		Entry(nil, "halt --boot-id=ID --deadline=2027-03-01T04:00:00Z", `unknown command "halt"`),
		Entry(nil, "reboot --deadline=2027-03-01T04:00:00Z", "--boot-id is required"),
		Entry(nil, "reboot --boot-id=ID", "--deadline is required"),
		Entry(nil, "reboot --boot-id=ID --deadline=2027-03-01T04:00:00", "with a zone"),
		Entry(nil, "reboot --boot-id=ID --deadline=2027-03-01T04:00:00Z --force", "-force"),
		Entry(nil, "reboot --boot-id=ID --deadline=2027-03-01T04:00:00Z now", `unexpected argument "now"`),
		Entry(nil, "reboot --boot-id=ID --deadline=2027-03-01T04:00:00Z --method=Metal3", "must be Signal, Kexec"),
		Entry(nil, "reboot --boot-id=ID --deadline=2027-03-01T04:00:00Z --method=command", "needs a program"),
		Entry(nil, "reboot --boot-id=ID --deadline=2027-03-01T04:00:00Z --sentinel=/run/x", "needs --method=Simulate"),
		Entry(nil, "reboot --boot-id=ID --deadline=2027-03-01T04:00:00Z --method=Simulate --sentinel=run/x", "absolute path"),
	)
})

var _ = Describe("A termination message", func() {
	It("gives back the result, also when it comes from the log", func() {
		result := helper.Result{Outcome: helper.NotSystemd, Message: "PID 1 is \"é\"\n"}
		decoded, ok := helper.Decode(result.Encode() + "\n")
		Expect(ok).To(BeTrue())
		Expect(decoded).To(Equal(result))
	})

	It("fits what the kubelet keeps", func() {
		encoded := helper.Result{Outcome: helper.Failed, Message: strings.Repeat("<", 5000)}.Encode()
		Expect(len(encoded)).To(BeNumerically("<=", 4096))
		decoded, _ := helper.Decode(encoded)
		Expect(decoded.Outcome).To(Equal(helper.Failed))
	})

	DescribeTable("is no report",
		func(message string) {
			_, ok := helper.Decode(message)
			Expect(ok).To(BeFalse())
		},
		Entry("if empty", ""),
		Entry("if the runtime wrote it", "exec /host-helper: exec format error"),
		Entry("if cut short", `{"outcome":"Expired","mess`),
		Entry("without an outcome", `{}`),
		Entry("with an unknown outcome", `{"outcome":"PoweredOff"}`),
	)
})

// These only read, from a made-up procfs. The signal is tested in e2e/vm.
var _ = Describe("Linux", func() {
	procIn := func(pidNamespace string) helper.Linux {
		proc := GinkgoT().TempDir()
		for _, dir := range []string{"self/ns", "1", "sys/kernel/random"} {
			Expect(os.MkdirAll(filepath.Join(proc, dir), 0o755)).To(Succeed())
		}
		Expect(os.Symlink(pidNamespace, filepath.Join(proc, "self/ns/pid"))).To(Succeed())
		Expect(os.WriteFile(filepath.Join(proc, "1/comm"), []byte("systemd\n"), 0o644)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(proc, "sys/kernel/random/boot_id"), []byte(bootID+"\n"), 0o644)).To(Succeed())
		return helper.Linux{Proc: proc}
	}

	It("reads the boot ID and the name of PID 1", func() {
		host := procIn("pid:[4026531836]")
		Expect(host.BootID()).To(HavePrefix(bootID))
		Expect(host.InitName()).To(HavePrefix("systemd"))
	})

	It("starts no program if it cannot enter the host, or is PID 1 itself", func(ctx SpecContext) {
		host, ran := procIn("pid:[4026531836]"), filepath.Join(GinkgoT().TempDir(), "ran")
		Expect(host.Execute(ctx, []string{"touch", ran})).Error().To(And(MatchError(helper.ErrNotStarted), MatchError(ContainSubstring("entering the host"))))

		host.Proc = GinkgoT().TempDir()
		Expect(os.Symlink("1", filepath.Join(host.Proc, "self"))).To(Succeed())
		Expect(host.Execute(ctx, []string{"touch", ran})).Error().To(And(MatchError(helper.ErrNotStarted), MatchError(ContainSubstring("lacks hostPID"))))
		Expect(ran).NotTo(BeAnExistingFile())
	})

	It("does not take a container's systemd for the machine's", func() {
		Expect(procIn("pid:[4026532301]").InitName()).Error().To(MatchError(ContainSubstring("the node is a container")))
	})
})
