package hostapply_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simhost"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

var _ = Describe("Files", func() {
	var n *node
	BeforeEach(func() { n = newNode() })

	It("are written, and all that they replaced is put back", func() {
		n.write("/etc/motd", "own")
		Expect(os.Chmod(n.path("/etc/motd"), 0o750|os.ModeSetuid)).To(Succeed())
		Expect(n.Chown(n.path("/etc/motd"), 1, 4)).To(Succeed())
		Expect(os.Symlink("/etc/motd", n.path("/etc/link"))).To(Succeed())
		before := n.snapshot()

		tool := hostspec.File{Path: "/opt/new/bin/tool", Mode: 0o4750, User: "nobody", Group: "7", Content: []byte(secret)}
		Expect(n.apply(files(file("/etc/link", "no link"), file("/etc/motd", "first"), tool))).To(be(hostspec.Applied))
		Expect(n.snapshot()).To(And(HaveKeyWithValue("/opt/new/bin/tool", "urwxr-x--- 65534:7 "+secret),
			HaveKeyWithValue("/etc/motd", "-rw-r--r-- 0:0 first"), HaveKeyWithValue("/etc/link", "-rw-r--r-- 0:0 no link")))
		Expect(n.read(layout.StateDir + "/journal.json")).NotTo(ContainSubstring(secret))
		Expect(n.apply(files(file("/etc/motd", "second")))).To(be(hostspec.Applied))

		Expect(n.apply(hostspec.Bundle{})).To(Equal(hostspec.Report{Outcome: hostspec.Applied}))
		Expect(n.snapshot()).To(Equal(before))
		Expect(n.stateFiles()).To(ConsistOf("journal.json"))
		Expect(os.Stat(n.path(layout.StateDir))).To(HaveField("Mode()", os.ModeDir|0o700))
		Expect(n.Starts(kubelet)).To(Equal(1))
	})

	It("follow links in their directories inside the host", func() {
		outside := GinkgoT().TempDir()
		Expect(os.Symlink(outside, n.path("/etc/absolute"))).To(Succeed())
		Expect(os.Symlink("../../../..", n.path("/etc/up"))).To(Succeed())
		Expect(n.apply(files(file("/etc/absolute/a", "a"), file("/etc/up/b", "b")))).To(be(hostspec.Applied))
		Expect(n.read(filepath.Join(outside, "a")) + n.read("/b")).To(Equal("ab"))
		Expect(os.ReadDir(outside)).To(BeEmpty())
	})

	It("keep their original when the bundle names them by another path", func() {
		n.write("/usr/lib/a", "own")
		Expect(n.apply(files(file("/lib/a", "one")))).To(be(hostspec.Applied))
		Expect(n.apply(files(file("/usr/lib/a", "two")))).To(be(hostspec.Applied))
		Expect(n.apply(hostspec.Bundle{})).To(be(hostspec.Applied))
		Expect(n.read("/usr/lib/a")).To(Equal("own"))
	})

	It("leave a directory that others have come to use", func() {
		Expect(n.apply(files(file("/opt/a/ours", "")))).To(be(hostspec.Applied))
		n.write("/opt/a/theirs", "data")
		Expect(n.apply(hostspec.Bundle{})).To(be(hostspec.Applied))
		Expect(os.ReadDir(n.path("/opt/a"))).To(ConsistOf(HaveField("Name()", "theirs")))
	})

	It("that have drifted are reported, and left until they are repaired", func() {
		a, b, c := file("/etc/a", "a"), file("/etc/b", "b"), file("/etc/c", "c")
		Expect(n.apply(files(a, b, c))).To(be(hostspec.Applied))
		Expect(n.drift()).To(BeEmpty())
		n.write("/etc/a", "edited")
		Expect(os.Chmod(n.path("/etc/b"), 0o600)).To(Succeed())
		Expect(os.Remove(n.path("/etc/c"))).To(Succeed())
		Expect(n.drift()).To(Equal([]string{"file:/etc/a", "file:/etc/b", "file:/etc/c"}))

		more := files(a, b, c, file("/etc/d", "d"))
		Expect(n.apply(more)).To(And(be(hostspec.Applied), HaveField("Drift", HaveLen(3))))
		Expect(n.apply(more, repair("file:/etc/b", "file:/etc/c"))).To(And(be(hostspec.Applied), HaveField("Drift", ConsistOf("file:/etc/a"))))
		Expect(n.read("/etc/a")).To(Equal("edited"))
	})

	It("come out of an image", func() {
		image := filepath.Join(n.dir, "image")
		content := strings.Repeat("0123456789", 1<<20)
		writeFile(image+"/bin/tool", content)
		Expect(os.MkdirAll(n.inPod(layout.FetchDir), 0o777)).To(Succeed())
		fetch := func(path string) (string, int) {
			return hostapply.Main(context.Background(), []string{"profile", "fetch", "/usr/bin/tool", path}, nil,
				simhost.Mounts{"/": image, layout.FetchDir: n.inPod(layout.FetchDir)}.Path)
		}
		for path, why := range map[string]string{"/bin/none": "no such file", "/bin": "not a regular file of at most 512 MiB"} {
			message, code := fetch(path)
			Expect(message).To(And(ContainSubstring("cannot copy "+path), ContainSubstring(why)))
			Expect(code).To(Equal(1))
		}
		Expect(fetch("/bin/tool")).To(BeEmpty())

		tool := hostspec.File{Path: "/usr/bin/tool", Mode: 0o755, Image: &hostspec.ImageFile{Reference: "tools@sha256:1", Path: "/bin/tool"}}
		Expect(n.apply(files(tool))).To(be(hostspec.Mismatch, "lacks the file"))
		Expect(n.apply(files(tool), func(o *hostspec.Order) { o.Fetch = []string{tool.Path} })).To(be(hostspec.Applied))
		Expect(os.RemoveAll(n.inPod(layout.FetchDir))).To(Succeed())
		Expect(n.apply(files(tool, file("/etc/a", "")))).To(And(be(hostspec.Applied), HaveField("Drift", BeEmpty())))
		Expect(n.read(tool.Path) == content).To(BeTrue()) //nolint:ginkgolinter // Equal would print megabytes.
	})

	DescribeTable("that do not suit the host are refused before any is written", func(phrase string, bad ...hostspec.File) {
		Expect(os.Symlink(layout.StateDir, n.path("/etc/state"))).To(Succeed())
		before := n.snapshot()
		Expect(n.apply(files(append([]hostspec.File{file("/etc/a", secret)}, bad...)...))).To(be(hostspec.Refused, phrase))
		Expect(n.snapshot()).To(Equal(before))
		Expect(n.Starts(layout.GuardTimer)).To(BeZero())
	},
		Entry("a directory", "not a regular file", file("/usr/bin", "")),
		Entry("below a file", "cannot write in /etc/passwd: not a directory", file("/etc/passwd/x/y", "")),
		Entry("below another of the bundle", "both need /etc/a", file("/etc/a/b", "")),
		Entry("two names of one place", "both need /usr/lib/x", file("/lib/x", ""), file("/usr/lib/x", "")),
		Entry("an unclean path", "not absolute and clean", file("/etc/../x", "")),
		Entry("an unknown user", `no user "alice"`, hostspec.File{Path: "/etc/b", User: "alice"}),
		Entry("an unknown group", `no group "staff"`, hostspec.File{Path: "/etc/b", Group: "staff"}),
		Entry("the journal", "state of its updates", file(layout.StateDir+"/journal.json", "")),
		Entry("the journal through a link", "state of its updates", file("/etc/state/journal.json", "")),
		Entry("a drop-in for the timer", "roll a failed update back", file("/etc/systemd/system/capi-reboot-guard.timer.d/a.conf", "")),
		Entry("a sysctl", "/etc/sysctl.d", file("/proc/sys/vm/swappiness", "1")),
	)
})

var _ = Describe("An order", func() {
	bundle := config(`{"maxPods":200}`)

	DescribeTable("leaves the host alone", func(outcome hostspec.Outcome, phrase string, arrange func(*node, *hostspec.Order)) {
		n := newNode()
		id := n.order(bundle, func(o *hostspec.Order) { arrange(n, o) })
		before := n.snapshot()
		Expect(n.run(hostspec.Apply, id)).To(be(outcome, phrase))
		Expect(n.snapshot()).To(Equal(before))
	},
		Entry("at its deadline", hostspec.NotApplied, "deadline", func(_ *node, o *hostspec.Order) { o.Deadline = now }),
		Entry("in another boot", hostspec.NotApplied, "not boot-0", func(_ *node, o *hostspec.Order) { o.BootID = "boot-0" }),
		Entry("meant for another state", hostspec.Mismatch, "another configuration", func(_ *node, o *hostspec.Order) { o.From = "other" }),
		Entry("with no kubelet running", hostspec.NotApplied, "unhealthy before", func(n *node, _ *hostspec.Order) {
			Expect(n.Stop(context.Background(), kubelet)).To(Succeed())
		}),
		Entry("in a shutdown", hostspec.NotApplied, "shutting down", func(n *node, _ *hostspec.Order) {
			Expect(n.SetSystemState("stopping")).To(Succeed())
		}),
		Entry("where the timer's program cannot run", hostspec.Refused, "noexec", func(n *node, _ *hostspec.Order) {
			Expect(n.SetNoExec()).To(Succeed())
		}),
		Entry("without systemd", hostspec.Refused, "does not run systemd", func(n *node, _ *hostspec.Order) {
			Expect(os.RemoveAll(n.path("/run/systemd"))).To(Succeed())
		}),
		Entry("with a newer journal", hostspec.Refused, "has format 2", func(n *node, _ *hostspec.Order) {
			n.write(layout.StateDir+"/journal.json", `{"applied":[],"version":2}`)
		}),
		Entry("with a damaged journal", hostspec.Refused, "is damaged", func(n *node, _ *hostspec.Order) {
			n.write(layout.StateDir+"/journal.json", `{"version":1,"app`)
		}),
	)

	It("is acted on once, and keeps its answer", func() {
		manager := "dpkg"
		n := newNode(simhost.Options{PackageManager: func() string { return manager }})
		Expect(n.apply(bundle)).To(be(hostspec.NotApplied, "dpkg"))
		manager = ""
		Expect(n.run(hostspec.Apply, n.last())).To(be(hostspec.NotApplied, "dpkg"))

		By("never acting on one that has been settled")
		Expect(n.run(hostspec.Settle, n.order(bundle))).To(be(hostspec.NotApplied, "never reached"))
		Expect(n.run(hostspec.Apply, n.last())).To(be(hostspec.NotApplied, "never reached"))
		Expect(n.Starts(kubelet)).To(Equal(1))

		applied := n.apply(bundle, func(o *hostspec.Order) { o.From, o.AnyFrom = "other", true })
		Expect(applied).To(be(hostspec.Applied))
		for _, job := range []hostspec.Job{hostspec.Apply, hostspec.Settle, hostspec.Confirm, hostspec.Discard} {
			Expect(n.run(job, n.last())).To(Equal(applied))
		}
		By("restarting nothing for a bundle that the host has")
		Expect(n.apply(bundle, restart(kubelet), stage, func(o *hostspec.Order) { o.From = "" })).To(Equal(applied))
		Expect(n.Starts(kubelet)).To(Equal(2))
	})

	It("is not begun if its deadline passes while the timer is armed", func() {
		DeferCleanup(func(was time.Time) { now = was }, now)
		n := newNode(simhost.Options{OnStart: func(string) { now = now.Add(time.Hour) }})
		before := n.snapshot()
		Expect(n.apply(bundle)).To(be(hostspec.NotApplied, "deadline"))
		Expect(n.snapshot()).To(Equal(before))
	})

	It("gets a report that fits what the kubelet keeps", func() {
		n := newNode()
		id := n.order(files(file("/"+strings.Repeat("x/", 100)+"..", "")))
		message, _ := hostapply.Main(context.Background(), []string{"profile", "apply", "--id=" + id, "--report-bytes=150"}, n.Host, n.inPod)
		Expect(len(message)).To(BeNumerically("<=", 150))
		Expect(message).To(MatchRegexp(`^\{"profileOutcome":"Refused","message":"the path .*"\}$`))
	})
})
