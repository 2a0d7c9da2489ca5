package hostapply_test

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simhost"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

// FuzzJournal has the helper look at a simulated host whose journal someone has changed, and then finish what that says.
func FuzzJournal(f *testing.F) {
	released, err := os.ReadFile("testdata/journal-v1.json")
	NewWithT(f).Expect(err).NotTo(HaveOccurred())
	for _, seed := range []string{
		string(released), `{"version":1,"pending":{"id":"a","phase":"Other"}}`, `{"version":1,"applied":{"kubeletConfig":[],"files":[{"key":"kubelet.config:"}]}}`,
		`{"version":1,"answers":[{"id":"a","outcome":"Applied"}]}`, `{"version":1,"answers":[{"id":"a"}]}`, `{"version":2}`, "null", "", prosetest.Hostile(100),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, journal string) {
		g := NewWithT(t)
		n := &node{dir: t.TempDir()}
		var err error
		n.Host, err = simhost.New(n.dir, simhost.Options{Now: clock})
		g.Expect(err).NotTo(HaveOccurred())
		file := n.path(layout.StateDir + "/journal.json")
		g.Expect(errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(journal), 0o600))).To(Succeed())

		for _, job := range []hostspec.Job{hostspec.Probe, hostspec.Settle} {
			// The journal says how long to wait, so the helper is stopped after some steps.
			message, _ := hostapply.Main(after(200), []string{layout.Command, string(job), "--id=a"}, n.Host, n.inPod)
			g.Expect(len(message)).To(BeNumerically("<=", 4096))
			report, readable := hostspec.Decode(message)
			g.Expect(readable).To(BeTrue(), message)
			if !json.Valid([]byte(journal)) {
				g.Expect(report).To(be(hostspec.Unknown, "is damaged"))
			}
			if job == hostspec.Probe || !json.Valid([]byte(journal)) {
				g.Expect(os.ReadFile(file)).To(BeEquivalentTo(journal))
			}
		}
	})
}

func FuzzAccounts(f *testing.F) {
	f.Add("root:x:0:0::/root:/bin/sh\nsyslog:x:104:110::/:/bin/false\n", "syslog")
	f.Add("a:x:4294967295:\na:x:-1:\na:x", "a")
	host := disk.Disk{Root: f.TempDir()}
	file := filepath.Join(host.Root, "etc/passwd")
	NewWithT(f).Expect(os.Mkdir(filepath.Dir(file), 0o700)).To(Succeed())
	f.Fuzz(func(t *testing.T, passwd, user string) {
		g := NewWithT(t)
		g.Expect(os.WriteFile(file, []byte(passwd), 0o600)).To(Succeed())
		id, err := host.UID(user)
		if err != nil {
			g.Expect(err.Error()).To(prosetest.BeOneLine(4*len(user) + 100))
			return
		}
		g.Expect(uint32(id)).NotTo(BeEquivalentTo(uint32(math.MaxUint32)), "to chown, that means no change")
		if id != 0 {
			g.Expect(user + passwd).To(ContainSubstring(strconv.Itoa(id)))
		}
	})
}

var _ = It("reads a host's file of 16 MiB whole, and no larger", func() {
	host := disk.Disk{Root: GinkgoT().TempDir()}
	file := filepath.Join(host.Root, "large")
	writeFile(file, "")
	Expect(os.Truncate(file, 16<<20)).To(Succeed())
	Expect(host.Read("/large")).To(HaveLen(16 << 20))
	Expect(os.Truncate(file, 16<<20+1)).To(Succeed())
	Expect(host.Read("/large")).Error().To(MatchError(ContainSubstring("/large: it is larger than 16 MiB")))
})
