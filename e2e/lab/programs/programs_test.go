package programs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"golang.org/x/sync/errgroup"
)

func TestPrograms(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Programs")
}

const (
	kubectlPath = "/k8s/v" + KubernetesVersion + "/bin/linux/arm64/kubectl"
	etcdStem    = "etcd-" + etcdRelease + "-linux-arm64"
	etcdBase    = "/etcd/" + etcdRelease + "/"
)

func archiveOf(stem, program string) []byte {
	var buffer bytes.Buffer
	compressed := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(compressed)
	for _, name := range []string{program + "ctl", program} {
		Expect(archive.WriteHeader(&tar.Header{Name: stem + "/" + name, Size: int64(len(name))})).To(Succeed())
		Expect(archive.Write([]byte(name))).To(Equal(len(name)))
	}
	Expect(archive.Close()).To(Succeed())
	Expect(compressed.Close()).To(Succeed())
	return buffer.Bytes()
}

func script(dir, name, body string) string {
	path := filepath.Join(dir, name)
	Expect(os.WriteFile(path, []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+body+"\n"), 0o700)).To(Succeed())
	return path
}

var _ = Describe("Finding programs", func() {
	var (
		f            finder
		published    map[string][]byte
		requests     atomic.Int32
		progress     *gbytes.Buffer
		path, assets string
	)

	BeforeEach(func() {
		path, assets = GinkgoT().TempDir(), GinkgoT().TempDir()
		GinkgoT().Setenv("PATH", path)
		GinkgoT().Setenv("KUBEBUILDER_ASSETS", assets)
		archive := archiveOf(etcdStem, Etcd)
		published = map[string][]byte{
			kubectlPath:                     []byte("kubectl"),
			kubectlPath + ".sha256":         fmt.Appendf(nil, "%x", sha256.Sum256([]byte("kubectl"))),
			etcdBase + etcdStem + ".tar.gz": archive,
			etcdBase + "SHA256SUMS":         fmt.Appendf(nil, "%x  other.zip\n%x  %s.tar.gz\n", sha256.Sum256(nil), sha256.Sum256(archive), etcdStem),
		}
		requests.Store(0)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			if content, found := published[r.URL.Path]; found {
				_, _ = w.Write(content)
			} else {
				http.NotFound(w, r)
			}
		}))
		DeferCleanup(server.Close)
		progress = gbytes.NewBuffer()
		f = finder{
			dir: GinkgoT().TempDir(), os: "linux", arch: "arm64", progress: progress,
			releases: releases{kubernetes: server.URL + "/k8s", etcd: server.URL + "/etcd", prometheus: server.URL + "/prometheus", tilt: server.URL + "/tilt"},
		}
	})

	It("prefers KUBEBUILDER_ASSETS, then PATH, on any system", func(ctx SpecContext) {
		f.os = "darwin"
		script(path, Etcd, "")
		want := map[string]string{Etcd: script(assets, Etcd, ""), Kubectl: script(path, Kubectl, "")}
		Expect(f.find(ctx, []string{Etcd, Kubectl})).To(Equal(want))
	})

	It("downloads each release once, however many ask at the same time", func(ctx SpecContext) {
		var callers errgroup.Group
		for range 4 {
			callers.Go(func() error {
				_, err := f.find(ctx, []string{Etcd, Kubectl})
				return err
			})
		}
		Expect(callers.Wait()).To(Succeed())
		paths, err := f.find(ctx, []string{Etcd, Kubectl})
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile(paths[Etcd])).To(BeEquivalentTo("etcd"))
		Expect(os.ReadFile(paths[Kubectl])).To(BeEquivalentTo("kubectl"))
		Expect(requests.Load()).To(BeEquivalentTo(len(published)))
		Expect(progress).To(gbytes.Say("Downloading"))
	})

	publishPrometheus := func(program string) {
		const base, stem = "/prometheus/v" + prometheusRelease + "/", "prometheus-" + prometheusRelease + ".linux-arm64"
		archive := archiveOf(stem, program)
		published[base+stem+".tar.gz"] = archive
		published[base+"sha256sums.txt"] = fmt.Appendf(nil, "%x  %s.tar.gz\n", sha256.Sum256(archive), stem)
	}

	It("takes Prometheus out of its archive", func(ctx SpecContext) {
		publishPrometheus(Prometheus)
		paths, err := f.find(ctx, []string{Prometheus})
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile(paths[Prometheus])).To(BeEquivalentTo(Prometheus))
	})

	It("takes promtool from there too, since conda-forge has only the server", func(ctx SpecContext) {
		publishPrometheus(Promtool)
		script(path, "mamba", `echo "$@" >"$0.args"; mkdir -p "$5/bin"; cp "$0" "$5/bin/prometheus"`)
		paths, err := f.find(ctx, []string{Prometheus, Promtool})
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile(paths[Promtool])).To(BeEquivalentTo(Promtool))
		Expect(os.ReadFile(filepath.Join(path, "mamba.args"))).To(MatchRegexp(`conda-forge prometheus=[\d.]+\n$`))
	})

	It("takes Tilt out of its archive, which has no directory and another name for amd64", func(ctx SpecContext) {
		const base, file = "/tilt/v" + tiltRelease + "/", "tilt." + tiltRelease + ".linux.x86_64.tar.gz"
		f.arch = "amd64"
		published[base+file] = archiveOf(".", Tilt)
		published[base+"checksums.txt"] = fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(published[base+file]), file)
		paths, err := f.find(ctx, []string{Tilt})
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile(paths[Tilt])).To(BeEquivalentTo(Tilt))
	})

	DescribeTable("installs nothing",
		func(ctx SpecContext, name, file, content, complaint string) {
			if published[file] = []byte(content); content == "" {
				delete(published, file)
			}
			Expect(f.find(ctx, []string{name})).Error().To(MatchError(And(ContainSubstring(complaint), ContainSubstring("KUBEBUILDER_ASSETS"))))
			Expect(filepath.Join(f.dir, name)).NotTo(BeAnExistingFile())
		},
		Entry("if a program is not the published one", Kubectl, kubectlPath, "changed", "was published"),
		Entry("if an archive is not the published one", Etcd, etcdBase+etcdStem+".tar.gz", "changed", "was published"),
		Entry("without a checksum file", Kubectl, kubectlPath+".sha256", "", "404"),
		Entry("without a checksum for this file", Etcd, etcdBase+"SHA256SUMS", "00  other.zip\n", "has no checksum"),
	)

	It("asks conda for pinned versions from conda-forge alone", func(ctx SpecContext) {
		script(path, "mamba", `echo "$@" >"$0.args"; mkdir -p "$5/bin"; cp "$0" "$5/bin/kube-apiserver"; cp "$0" "$5/bin/kube-scheduler"`)
		Expect(f.find(ctx, []string{APIServer})).To(HaveKey(APIServer))
		Expect(os.ReadFile(filepath.Join(path, "mamba.args"))).To(
			HaveSuffix("--override-channels --channel conda-forge kubernetes-server=" + KubernetesVersion + "\n"))

		By("finding what came along without another installation")
		script(path, "mamba", "exit 1")
		Expect(f.find(ctx, []string{Scheduler})).To(HaveKey(Scheduler))
		Expect(requests.Load()).To(BeZero())
	})

	It("turns to the releases if conda fails", func(ctx SpecContext) {
		script(path, "conda", "echo nothing provides it; exit 1")
		Expect(f.find(ctx, []string{Kubectl})).To(HaveKey(Kubectl))
		Expect(progress).To(gbytes.Say("nothing provides it"))
	})

	It("tells macOS users what to do", func(ctx SpecContext) {
		f.os = "darwin"
		Expect(f.find(ctx, []string{Scheduler})).Error().To(MatchError(ContainSubstring("Linux virtual machine")))
	})

	It("lists the choices for a name that it does not know", func(ctx SpecContext) {
		Expect(f.find(ctx, []string{"kind"})).Error().To(MatchError(ContainSubstring("choose from etcd, kube-apiserver")))
	})
})
