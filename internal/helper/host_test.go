package helper_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

const running = "6.1.0-27-amd64"

// fakeHost stands in for the machine, which a test must not reboot. Its files are real, in a temporary directory.
type fakeHost struct {
	helper.Linux
	bootID, init                string
	bootErr, initErr, signalErr error
	now                         time.Time
	readTakes                   time.Duration
	signals                     []int
	// closed is a directory that may not be looked into, which a mode cannot arrange for root.
	closed string
}

func newHost() *fakeHost {
	root := GinkgoT().TempDir()
	h := &fakeHost{
		Linux:  helper.Linux{Root: root, Proc: filepath.Join(root, "proc")},
		bootID: bootID + "\n", init: "systemd\n", now: deadline.Add(-time.Second),
	}
	h.write("/etc/hostname", "w1\n")
	h.write("/run/utmp", "")
	h.write("/proc/locks", "")
	h.write("/proc/uptime", "4321.99 17.00\n")
	h.write("/proc/sys/kernel/osrelease", running+"\n")
	h.link("/var/run", "/run")
	h.link("/lib", "usr/lib")
	return h
}

// at gives the real path of one on the host, and makes its directory.
func (h *fakeHost) at(path string) string {
	path = filepath.Join(h.Root, path)
	Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
	return path
}

func (h *fakeHost) write(path, content string) {
	Expect(os.WriteFile(h.at(path), []byte(content), 0o644)).To(Succeed())
}

func (h *fakeHost) link(path, target string) { Expect(os.Symlink(target, h.at(path))).To(Succeed()) }

func (h *fakeHost) age(path string, age time.Duration) {
	Expect(os.Chtimes(h.at(path), h.now, h.now.Add(-age))).To(Succeed())
}

func (h *fakeHost) BootID() (string, error) {
	h.now = h.now.Add(h.readTakes)
	return h.bootID, h.bootErr
}

func (h *fakeHost) InitName() (string, error) {
	h.now = h.now.Add(h.readTakes)
	return h.init, h.initErr
}

func (h *fakeHost) Now() time.Time { return h.now }

func (h *fakeHost) SignalInit(signal int) error {
	if h.signalErr == nil {
		h.signals = append(h.signals, signal)
	}
	return h.signalErr
}

func (h *fakeHost) Execute(ctx context.Context, args []string) (helper.Exit, error) {
	return helper.RunProgram(ctx, args)
}

func (h *fakeHost) Files() fs.FS {
	if h.closed == "" {
		return h.Linux.Files()
	}
	files, _ := h.Linux.Files().(fs.ReadLinkFS)
	return closedFS{files, h.closed}
}

type closedFS struct {
	fs.ReadLinkFS
	dir string
}

func (c closedFS) Lstat(name string) (fs.FileInfo, error) {
	if strings.HasPrefix("/"+name, c.dir+"/") {
		return nil, &fs.PathError{Op: "lstat", Path: name, Err: fs.ErrPermission}
	}
	return c.ReadLinkFS.Lstat(name)
}

func (h *fakeHost) reboot(o helper.Order) helper.Result {
	o.BootID, o.Deadline = bootID, deadline
	return helper.Run(o.Args(), h)
}

// probe goes through the termination message, as the manager's reading does.
func (h *fakeHost) probe(checks helper.Checks) helper.Report {
	GinkgoHelper()
	message, _ := helper.Main(checks.Args(0), h)
	Expect(len(message)).To(BeNumerically("<=", 4096))
	report, ok := helper.DecodeReport(message)
	Expect(ok).To(BeTrue())
	return report
}

func outcome(outcome helper.Outcome, message string) OmegaMatcher {
	return And(HaveField("Outcome", outcome), HaveField("Message", ContainSubstring(message)))
}

func answer(need helper.Answer, message any) OmegaMatcher {
	return And(HaveField("Need", need), HaveField("Message", message))
}
