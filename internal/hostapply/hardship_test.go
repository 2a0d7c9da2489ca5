package hostapply_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simhost"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// crashing is a host that goes down as soon as the helper waits.
type crashing struct{ *simhost.Host }

func (crashing) Sleep(context.Context, time.Duration) error { return context.Canceled }

// refusing is a host whose containerd has RefuseManualStop, as auditd has.
type refusing struct{ *simhost.Host }

func (r refusing) Restart(ctx context.Context, name string) error {
	if name == containerd {
		return errors.New("operation refused")
	}
	return r.Host.Restart(ctx, name)
}

// nameless is a host whose boot ID is masked by an empty file.
type nameless struct{ *simhost.Host }

func (nameless) BootID() (string, error) { return "", nil }

// full is a host whose files may have so many bytes. Each new file passes through Chown.
type full struct {
	*simhost.Host
	capacity int64
}

func (f full) used() (bytes int64) {
	Expect(filepath.Walk(f.Root(), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return err
	})).To(Succeed())
	return bytes
}

func (f full) Chown(name string, uid, gid int) error {
	if f.used() > f.capacity {
		return syscall.ENOSPC
	}
	return f.Host.Chown(name, uid, gid)
}

func (n *node) tickAs(ctx context.Context, h hostapply.Host) string {
	line, _ := hostapply.Main(ctx, []string{layout.Command, layout.Guard}, h, simhost.Mounts{"/": n.Root()}.Path)
	return line
}

var _ = Describe("A host in hardship", func() {
	var n *node
	var before map[string]string
	BeforeEach(func() {
		n = newNode()
		before = n.snapshot()
	})

	DescribeTable("goes down before its check ends", func(ctx SpecContext, crashes int, outcome hostspec.Outcome) {
		Expect(n.apply(files(file("/etc/sysctl.d/90.conf", "new")), stage)).To(be(hostspec.Staged))
		for boot := range crashes {
			Expect(n.Boot(fmt.Sprint("short-", boot))).To(Succeed())
			n.tickAs(ctx, crashing{n.Host})
		}
		Expect(n.Boot("last")).To(Succeed())
		n.Tick(ctx)
		Expect(n.run(hostspec.Confirm, n.last())).To(be(outcome))
	},
		Entry("twice, and is checked again", 2, hostspec.Applied),
		Entry("three times, and is rolled back", 3, hostspec.RolledBack),
	)

	It("does not take a boot ID that it cannot see for a new boot", func(ctx SpecContext) {
		Expect(n.apply(config(`{"maxPods":200}`), stage)).To(be(hostspec.Staged))
		Expect(n.tickAs(ctx, nameless{n.Host})).To(ContainSubstring("empty boot ID"))
		Expect(n.run(hostspec.Settle, n.last())).To(be(hostspec.Staged))
	})

	It("restarts a kubelet that booted with a bad file and runs on unwell", func(ctx SpecContext) {
		Expect(n.apply(files(file("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--v="+simhost.Deaf)), stage)).To(be(hostspec.Staged))
		Expect(n.Boot("boot-2")).To(Succeed())
		Expect(n.Tick(ctx)).To(ContainSubstring("RolledBack"))
		Expect(n.snapshot()).To(Equal(before))
	})

	It("rolls back on a disk that has filled up since", func(ctx SpecContext) {
		Expect(n.apply(kubeletThat(simhost.Poison), stage)).To(be(hostspec.Staged))
		Expect(n.Boot("boot-2")).To(Succeed())
		Expect(n.tickAs(ctx, full{n.Host, full{Host: n.Host}.used()})).To(ContainSubstring("RolledBack"))
		Expect(n.snapshot()).To(Equal(before))
	})

	It("is not Broken by a unit that refuses to be restarted", func(ctx SpecContext) {
		id := n.order(files(file("/etc/a", "new")), restart(containerd))
		hostapply.Main(ctx, []string{layout.Command, string(hostspec.Apply), "--id=" + id}, refusing{n.Host}, n.inPod)
		Expect(n.run(hostspec.Settle, id)).To(be(hostspec.RolledBack, "operation refused"))
		Expect(n.snapshot()).To(Equal(before))
	})

	It("refuses to disable a unit by a link, which systemd would remove", func() {
		n.write("/opt/old.service", service("/usr/bin/old"))
		Expect(os.Symlink("/opt/old.service", n.path(layout.UnitDir+"/old.service"))).To(Succeed())
		Expect(n.Enable(context.Background(), "old.service")).To(Succeed())
		Expect(n.apply(hostspec.Bundle{Units: []hostspec.Unit{{Name: "old.service"}}})).To(be(hostspec.Refused, "is a link to /opt/old.service"))
	})

	It("starts a socket before its service, after which systemd would refuse it", func() {
		var started []string
		n = newNode(simhost.Options{OnStart: func(unit string) { started = append(started, unit) }})
		b := withAgent(service("/bin/agent"))
		b.Files = append(b.Files, file(layout.UnitDir+"/agent.socket", "[Socket]\nListenStream=/run/agent\n[Install]\nWantedBy=sockets.target\n"))
		b.Units = append(b.Units, hostspec.Unit{Name: "agent.socket", Enabled: true})
		Expect(n.apply(b)).To(be(hostspec.Applied))
		Expect(started[len(started)-2:]).To(Equal([]string{"agent.socket", agent}))
	})
})
