package hostapply_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simhost"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

func TestHostApply(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Host apply")
}

const (
	kubelet = hostspec.KubeletUnit
	secret  = "s3cret-content"
)

var now = time.Date(2027, 3, 1, 4, 0, 0, 0, time.UTC)

// node is a simulated host, and the container of a pod on it.
type node struct {
	*simhost.Host
	dir    string
	orders int
	// has is the checksum of the last report.
	has string
}

func newNode(options ...simhost.Options) *node {
	GinkgoHelper()
	return newNodeIn(quickDir(), options...)
}

// quickDir is in memory where the system allows, since the helper waits for the disk at every step.
func quickDir() string {
	dir, err := os.MkdirTemp("/dev/shm", "hostapply-")
	if err != nil {
		return GinkgoT().TempDir()
	}
	DeferCleanup(os.RemoveAll, dir)
	return dir
}

func newNodeIn(dir string, options ...simhost.Options) *node {
	GinkgoHelper()
	o := append(options, simhost.Options{})[0]
	o.Now = clock
	h, err := simhost.New(dir, o)
	Expect(err).NotTo(HaveOccurred())
	n := &node{Host: h, dir: dir}
	writeFile(n.inPod("/host-helper"), "the helper")
	return n
}

func clock() time.Time { return now }

func (n *node) inPod(path string) string {
	return simhost.Mounts{"/": filepath.Join(n.dir, "pod"), "/host": n.Root()}.Path(path)
}

func writeFile(name, content string) {
	GinkgoHelper()
	Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
	Expect(os.WriteFile(name, []byte(content), 0o644)).To(Succeed())
}

func (n *node) path(file string) string { return filepath.Join(n.Root(), file) }

func (n *node) write(file, content string) { GinkgoHelper(); writeFile(n.path(file), content) }

func (n *node) read(file string) string {
	GinkgoHelper()
	content, err := os.ReadFile(n.path(file))
	Expect(err).NotTo(HaveOccurred())
	return string(content)
}

func (n *node) unit(name string) string {
	u, _ := n.Unit(context.Background(), name)
	return u.ActiveState + " " + u.UnitFileState
}

// order makes one for the node as it is, and mounts it.
func (n *node) order(b hostspec.Bundle, changes ...func(*hostspec.Order)) string {
	GinkgoHelper()
	if content, _ := json.Marshal(b); string(content) != "{}" {
		b.Checksum = disk.Digest(content)[:8]
	}
	n.orders++
	bootID, _ := n.BootID()
	o := hostspec.Order{
		ID: fmt.Sprint("update-", n.orders), BootID: strings.TrimSpace(bootID), Deadline: now.Add(time.Minute),
		From: n.has, CheckSeconds: 10, Bundle: b,
	}
	for _, change := range changes {
		change(&o)
	}
	content, err := json.Marshal(o)
	Expect(err).NotTo(HaveOccurred())
	writeFile(n.inPod(layout.OrderFile), string(content))
	return o.ID
}

func stage(o *hostspec.Order) { o.Stage = true }

func restart(units ...string) func(*hostspec.Order) {
	return func(o *hostspec.Order) { o.Restart = units }
}

func repair(keys ...string) func(*hostspec.Order) {
	return func(o *hostspec.Order) { o.Repair = keys }
}

func (n *node) runIn(ctx context.Context, job hostspec.Job, id string) hostspec.Report {
	GinkgoHelper()
	message, _ := hostapply.Main(ctx, []string{"profile", string(job), "--id=" + id}, n.Host, n.inPod)
	Expect(message).NotTo(Or(ContainSubstring(secret), ContainSubstring(n.dir)))
	report, ok := hostspec.Decode(message)
	Expect(ok).To(BeTrue(), message)
	if report.Outcome != hostspec.Unknown {
		n.has = report.Checksum
	}
	return report
}

func (n *node) run(job hostspec.Job, id string) hostspec.Report {
	GinkgoHelper()
	return n.runIn(context.Background(), job, id)
}

func (n *node) last() string { return fmt.Sprint("update-", n.orders) }

func (n *node) apply(b hostspec.Bundle, changes ...func(*hostspec.Order)) hostspec.Report {
	GinkgoHelper()
	return n.run(hostspec.Apply, n.order(b, changes...))
}

func (n *node) drift() []string {
	GinkgoHelper()
	report := n.run(hostspec.Probe, "")
	Expect(report).To(be(hostspec.Probed))
	return report.Drift
}

// snapshot describes all of the host but the helper's own directory and /run.
func (n *node) snapshot() map[string]string {
	GinkgoHelper()
	k := n.Kubelet()
	all := map[string]string{"kubelet": fmt.Sprint(k), "armed": fmt.Sprint(n.Armed())}
	for _, name := range []string{"agent.service", "old.service", "containerd.service"} {
		all[name] = n.unit(name)
	}
	Expect(filepath.WalkDir(n.Root(), func(name string, entry fs.DirEntry, err error) error {
		file := strings.TrimPrefix(name, n.Root())
		switch {
		case file == layout.StateDir || file == "/run":
			return fs.SkipDir
		case err == nil && entry.IsDir():
			all[file] = "directory"
		case err == nil:
			info, _ := entry.Info()
			uid, gid := n.Owner(info)
			content, linkErr := os.Readlink(name)
			if linkErr != nil {
				content = n.read(file)
			}
			all[file] = fmt.Sprintf("%s %d:%d %s", info.Mode(), uid, gid, content)
		}
		return err
	})).To(Succeed())
	return all
}

func (n *node) stateFiles() (names []string) {
	entries, _ := os.ReadDir(n.path(layout.StateDir))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func be(outcome hostspec.Outcome, phrases ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{WithTransform(func(r hostspec.Report) string { return string(r.Outcome) + ": " + r.Message },
		HavePrefix(string(outcome)+": "))}
	for _, phrase := range phrases {
		matchers = append(matchers, HaveField("Message", ContainSubstring(phrase)))
	}
	return And(matchers...)
}

func file(path, content string) hostspec.File {
	return hostspec.File{Path: path, Mode: 0o644, User: "root", Group: "root", Content: []byte(content)}
}

func files(list ...hostspec.File) hostspec.Bundle { return hostspec.Bundle{Files: list} }

func config(fragment string) hostspec.Bundle {
	return hostspec.Bundle{KubeletConfig: json.RawMessage(fragment)}
}

func service(command string) string {
	return "[Service]\nExecStart=" + command + "\nRestart=always\n[Install]\nWantedBy=multi-user.target\n"
}
