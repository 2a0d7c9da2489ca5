package repository_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/repository"
)

const source = "../../.."

func TestRepository(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Release")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func run(ctx context.Context, dir, program string, args ...string) string {
	GinkgoHelper()
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
	return string(output)
}

var _ = Describe("Write", func() {
	var output string
	BeforeEach(func() { output = GinkgoT().TempDir() })
	files := func(pattern string) []string { return must(fs.Glob(os.DirFS(output), pattern)) }

	It("writes one image both to load and to push, and checksums that sha256sum accepts", func(ctx SpecContext) {
		written := must(repository.Release{Source: source, Image: "registry.example/reboot", Images: []string{runtime.GOARCH}}.Write(ctx, output))
		Expect(run(ctx, written.Dir, "sha256sum", "--check", repository.ChecksumsFile)).To(Equal(
			"addon-components.yaml: OK\nimage-linux-" + runtime.GOARCH + ".tar: OK\nimage-oci.tar: OK\nmetadata.yaml: OK\n"))

		tag := must(name.NewTag("registry.example/reboot:v0.1.0"))
		loaded := must(tarball.ImageFromPath(filepath.Join(written.Dir, repository.ImageFile(runtime.GOARCH)), &tag))
		unpacked := GinkgoT().TempDir()
		run(ctx, unpacked, "tar", "-xf", filepath.Join(written.Dir, repository.IndexFile))
		archive := must(layout.ImageIndexFromPath(unpacked))
		Expect(validate.Index(archive, validate.Fast)).To(Succeed())
		tags := must(archive.IndexManifest()).Manifests
		Expect(tags).To(ConsistOf(HaveField("Annotations", ContainElements("v0.1.0", tag.String()))))
		index := must(archive.ImageIndex(tags[0].Digest))
		images := must(index.IndexManifest()).Manifests
		Expect(images).To(ConsistOf(HaveField("Platform.Architecture", runtime.GOARCH)))
		Expect(must(index.Image(images[0].Digest)).ConfigName()).To(Equal(must(loaded.ConfigName())))
	})

	It("replaces a version whole, keeps the others, and keeps it when a build fails", func(ctx SpecContext) {
		first := must(repository.Release{Source: source, Version: " 0.1.0\r\n"}.Write(ctx, output))
		Expect(first.Image).To(Equal("localhost/cluster-api-addon-provider-reboot:v0.1.0"))
		Expect(os.WriteFile(filepath.Join(first.Dir, "stale"), nil, 0o600)).To(Succeed())
		Expect(repository.Release{Source: source, Version: "V0.1.1-rc.1", Image: " localhost:5000/a/b:own "}.Write(ctx, output)).
			To(And(HaveField("Version", "v0.1.1-rc.1"), HaveField("Image", "localhost:5000/a/b:own")))
		before := files("*/*/*")

		broken := repository.Release{Source: source, Commands: []repository.Platform{{System: "none", Architecture: "amd64"}}}
		Expect(broken.Write(ctx, output)).Error().To(MatchError(ContainSubstring("unsupported GOOS")))
		Expect(files("*")).To(ConsistOf("addon-reboot"))
		Expect(files("*/*/*")).To(Equal(before))

		must(repository.Release{Source: source}.Write(ctx, output))
		Expect(files("*/*/stale")).To(BeEmpty())
		Expect(files("*/*/addon-components.yaml")).To(ConsistOf(HavePrefix("addon-reboot/v0.1.0/"), HavePrefix("addon-reboot/v0.1.1-rc.1/")))
	})

	DescribeTable("refuses bad input and writes nothing",
		func(ctx SpecContext, release repository.Release, message string) {
			Expect(release.Write(ctx, output)).Error().To(MatchError(ContainSubstring(message)))
			Expect(files("*")).To(BeEmpty())
		},
		Entry("a version without its patch", repository.Release{Source: source, Version: "v0.1"}, "v1.2.3"),
		Entry("a version with build metadata", repository.Release{Source: source, Version: "v0.1.0+site"}, "write - in place of +"),
		Entry("a version of no series", repository.Release{Source: source, Version: "v7.3.0"}, "add major 7, minor 3 to metadata.yaml"),
		Entry("an image with no registry", repository.Release{Source: source, Image: "team/reboot:v1"}, "the registry's host"),
		Entry("an image in upper case", repository.Release{Source: source, Image: "registry.example/Reboot"}, "lower case"),
		Entry("an image with a digest", repository.Release{Source: source, Image: "registry.example/reboot@sha256:" + strings.Repeat("0", 64)}, "give a tag"),
		Entry("another directory", repository.Release{Source: "."}, "top of the checkout"),
	)
})

var _ = Describe("ParsePlatforms", func() {
	It("gives all by default, takes other spellings, and names what it does not know", func() {
		var commands []string
		for _, platform := range must(repository.ParsePlatforms(" ")) {
			commands = append(commands, strings.TrimPrefix(repository.CommandFile(platform), "clusterctl-reboot-"))
		}
		Expect(commands).To(ConsistOf("linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64", "windows-amd64.exe"))
		Expect(repository.ParsePlatforms("Linux/x86_64, macOS/aarch64 linux/amd64")).To(Equal([]repository.Platform{
			{System: "linux", Architecture: "amd64"}, {System: "darwin", Architecture: "arm64"},
		}))
		Expect(repository.ParsePlatforms("linux")).Error().To(MatchError(ContainSubstring(`"linux" is not one of [linux/amd64`)))
	})
})
