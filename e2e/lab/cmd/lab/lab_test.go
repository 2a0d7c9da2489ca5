package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

func TestCommand(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lab command")
}

var _ = Describe("The demo's verdict", func() {
	before := []row{{machine: "w1", node: nodeReady, bootID: "old"}}
	back := row{machine: "w1", node: nodeReady, bootID: "new"}
	boot := simnode.Event{Node: "w1", BootID: "new"}

	It("accepts one boot each", func() {
		Expect(rebootedOnce(before, []row{back}, []simnode.Event{boot})).To(Succeed())
	})

	DescribeTable("rejects",
		func(after row, boots []simnode.Event, complaint string) {
			Expect(rebootedOnce(before, []row{after}, boots)).To(MatchError(ContainSubstring(complaint)))
		},
		Entry("no boot", before[0], nil, "booted 0 times"),
		Entry("two boots", back, []simnode.Event{{Node: "w1", BootID: "between"}, boot}, "booted 2 times"),
		Entry("a boot that the Node does not show", before[0], []simnode.Event{boot}, "does not show"),
		Entry("a cordon left behind", row{machine: "w1", node: "Ready,cordoned", bootID: "new"}, []simnode.Event{boot}, "cordoned"),
		Entry("a replacement", row{machine: "w2", node: nodeReady, bootID: "new"}, nil, "replaced"),
		Entry("another node's boot", back, []simnode.Event{boot, {Node: "cp1"}}, "cp1 rebooted unasked"),
	)
})

var _ = Describe("The screen", func() {
	draining := []row{{machine: "w1", phase: rebootv1.PhaseDraining, detail: "waiting for\nweb-1"}}

	It("prints each change once, as plain text, where there is no terminal", func() {
		var out strings.Builder
		s := newScreen(&out)
		s.update(draining)
		s.update(draining)
		s.update([]row{{machine: "w1", phase: rebootv1.PhaseRebooting}})
		Expect(strings.Split(out.String(), "\n")).To(HaveExactElements(
			HavePrefix("TIME"), MatchRegexp("w1 +Draining .* waiting for web-1$"), ContainSubstring("Rebooting"), BeEmpty()))
		Expect(out.String()).NotTo(ContainSubstring("\x1b"))
	})

	It("redraws over exactly the lines that it drew on a terminal", func() {
		var out strings.Builder
		s := &screen{out: &out, width: 30}
		s.update(draining)
		first := out.String()
		Expect(strings.Split(first, "\n")).To(And(HaveLen(4), HaveEach(MatchRegexp("^.{0,29}$"))))
		s.update(draining)
		Expect(out.String()).To(HavePrefix(first + "\x1b[3A"))
	})
})

var _ = Describe("down", func() {
	var dir stateDir

	BeforeEach(func() {
		root := GinkgoT().TempDir()
		dir = stateDir(filepath.Join(root, ".lab"))
		Expect(os.MkdirAll(filepath.Join(root, "e2e", "lab"), 0o700)).To(Succeed())
		Expect(os.Mkdir(string(dir), 0o700)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(root, "go.mod"), nil, 0o600)).To(Succeed())
		GinkgoT().Chdir(root)
	})

	It("leaves alone a process that has inherited a stale process ID", func(ctx SpecContext) {
		bystander := exec.Command("cat")
		input, err := bystander.StdinPipe()
		Expect(err).NotTo(HaveOccurred())
		Expect(bystander.Start()).To(Succeed())
		Expect(os.WriteFile(dir.path(pidFile), []byte(strconv.Itoa(bystander.Process.Pid)), 0o600)).To(Succeed())

		var out strings.Builder
		Expect(down(ctx, &out)).To(Succeed())
		Expect(out.String()).To(ContainSubstring("not running"))
		Expect(dir.path(pidFile)).NotTo(BeAnExistingFile())
		Expect(input.Close()).To(Succeed())
		Expect(bystander.Wait()).To(Succeed())
	})

	It("names a process ID file that is damaged", func(ctx SpecContext) {
		unlock, err := workspace.TryLock(dir.path(lockFile))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(unlock)
		Expect(os.WriteFile(dir.path(pidFile), []byte("many"), 0o600)).To(Succeed())
		Expect(down(ctx, GinkgoWriter)).To(MatchError(ContainSubstring("no process ID")))
	})
})
