package helper_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

// terminationBytes is where a kubelet cuts a termination message.
const terminationBytes = 4096

// memoryHost runs and removes nothing, and only counts what it is asked to do.
type memoryHost struct {
	files fstest.MapFS
	acts  int
}

func newMemoryHost(files map[string]string) *memoryHost {
	h := &memoryHost{files: fstest.MapFS{"etc/hostname": {}, "proc/locks": {}}}
	for name, content := range files {
		h.files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return h
}

func (*memoryHost) BootID() (string, error)   { return bootID, nil }
func (*memoryHost) InitName() (string, error) { return "systemd", nil }
func (*memoryHost) Now() time.Time            { return deadline.Add(-time.Hour) }
func (h *memoryHost) Files() fs.FS            { return h.files }
func (h *memoryHost) SignalInit(int) error    { h.acts++; return nil }
func (*memoryHost) Remove(string) error       { return nil }

func (*memoryHost) DialLogind(context.Context) (helper.LoginManager, error) {
	return nil, errors.New("no bus")
}

func (h *memoryHost) Procfs() fs.FS {
	proc, _ := fs.Sub(h.files, "proc")
	return proc
}

func (h *memoryHost) Execute(context.Context, []string) (helper.Exit, error) {
	h.acts++
	return helper.Exit{}, nil
}

// FuzzArguments takes them one to a line.
func FuzzArguments(f *testing.F) {
	order := strings.Join(helper.RebootArgs(bootID, deadline), "\n")
	for _, seed := range []string{
		order, order + "\n--method=command\n--\nreboot", order + "\n--method=Simulate\n--sentinel=/run/../a", "reboot\n--boot-id=other\n--deadline=2027-03-01t04:00:00z",
		"probe\n--sentinel=/a\n--newer-kernel", "probe\n--needed-exit-code=1\n--timeout=1s\n--\ncheck", "", prosetest.Hostile(5000),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		g := NewWithT(t)
		h, args := newMemoryHost(nil), strings.Split(lines, "\n")
		message, _ := helper.Main(args, h)
		g.Expect(len(message)).To(BeNumerically("<=", terminationBytes))
		_, isReport := helper.DecodeReport(message)
		result, isResult := helper.Decode(message)
		g.Expect([]bool{isReport, isResult}).To(Equal([]bool{helper.IsProbe(args), !helper.IsProbe(args)}))
		if isResult && h.acts > 0 {
			g.Expect(strings.ToLower(lines)).To(ContainSubstring(bootID), "only the boot that is named may be ended")
			g.Expect(result.Outcome).To(BeElementOf(helper.Signalled, helper.Unconfirmed), "any other would allow an undo")
		}
	})
}

func FuzzHostFiles(f *testing.F) {
	f.Add("linux-image-amd64\nlibc6\n", running+"\n", "4321.99 17.00\n", "1: POSIX ADVISORY WRITE 7 08:01:1234 0 EOF\n", "Name:\tdpkg\nState:\tS\nNSpid:\t7\n")
	f.Add(prosetest.Hostile(70000), prosetest.Hostile(5000), "-99999999999999999999", "1: -> POSIX", "Name")
	f.Fuzz(func(t *testing.T, packages, release, uptime, locks, status string) {
		g := NewWithT(t)
		h := newMemoryHost(map[string]string{
			"run/needed": "", "run/needed.pkgs": packages, "proc/sys/kernel/osrelease": release, "proc/uptime": uptime, "proc/locks": locks,
			"proc/7/status": status, "lib/modules/6.1.0-28-amd64/vmlinuz": "image",
		})
		message, _ := helper.Main(helper.Checks{Sentinels: []string{"/run/needed"}, NewerKernel: true}.Args(0), h)
		g.Expect(len(message)).To(BeNumerically("<=", terminationBytes))
		report, _ := helper.DecodeReport(message)
		g.Expect(report.Need).To(Equal(helper.Yes), "no other file hides the sentinel")
		g.Expect(report.Message).To(prosetest.BeOneLine(515))
	})
}

var _ = It("reads the first 64 KiB of a sentinel's list of packages", func() {
	h := newMemoryHost(map[string]string{"run/needed": "", "run/needed.pkgs": fmt.Sprintf("%*s", 64<<10, "last") + "beyond"})
	Expect(helper.Probe(helper.Checks{Sentinels: []string{"/run/needed"}}.Args(0), h).Message).To(HaveSuffix("asked for by last"))
})
