package scratch_test

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
)

func TestScratch(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Image")
}

var _ = Describe("Write", func() {
	var dir string
	BeforeEach(func() { dir = GinkgoT().TempDir() })

	It("builds the product: two static programs and a user that is not root", func(ctx SpecContext) {
		output := filepath.Join(dir, "new", "image.tar")
		Expect(scratch.Product(scratch.DefaultTag, " Linux/"+runtime.GOARCH).Write(ctx, output)).To(Succeed())
		Expect(os.ReadDir(filepath.Dir(output))).To(HaveLen(1))

		tag, err := name.NewTag(scratch.DefaultTag)
		Expect(err).NotTo(HaveOccurred())
		image, err := tarball.ImageFromPath(output, &tag)
		Expect(err).NotTo(HaveOccurred())
		Expect(validate.Image(image)).To(Succeed())
		Expect(image.ConfigFile()).To(And(
			HaveField("OS", "linux"),
			HaveField("Architecture", runtime.GOARCH),
			HaveField("Config.Entrypoint", []string{"/manager"}),
			HaveField("Config.User", "65532:65532"),
		))
		Expect(staticPrograms(mutate.Extract(image))).To(ConsistOf("manager", "host-helper"))
	})

	DescribeTable("refuses bad input and leaves nothing behind",
		func(ctx SpecContext, image scratch.Image, output, message string) {
			Expect(image.Write(ctx, dir+output)).To(MatchError(ContainSubstring(message)))
			Expect(os.ReadDir(dir)).To(BeEmpty())
		},
		Entry("a tag in upper case", scratch.Product("Reboot:dev", "amd64"), "/image.tar", "lower case"),
		Entry("no tag", scratch.Product("", "amd64"), "/image.tar", "[registry/]name:tag"),
		Entry("an unknown architecture", scratch.Product("reboot:dev", "windows/amd64"), "/image.tar", "amd64, arm64"),
		Entry("a directory as output", scratch.Product("reboot:dev", "x86_64"), "", "must name a file"),
		Entry("a program that does not build",
			scratch.Image{Tag: "reboot:dev", Architecture: "aarch64", Programs: []scratch.Program{{Package: "./absent", Path: "/absent"}}},
			"/image.tar", "building ./absent"),
	)
})

// staticPrograms lists the files of an image, each of which must run with no loader and as any user.
func staticPrograms(filesystem io.ReadCloser) []string {
	defer func() { _ = filesystem.Close() }()
	var names []string
	files := tar.NewReader(filesystem)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return names
		}
		Expect(err).NotTo(HaveOccurred())
		Expect(header.Mode).To(BeEquivalentTo(0o755))
		content, err := io.ReadAll(files)
		Expect(err).NotTo(HaveOccurred())
		program, err := elf.NewFile(bytes.NewReader(content))
		Expect(err).NotTo(HaveOccurred())
		Expect(program.Progs).NotTo(ContainElement(HaveField("Type", elf.PT_INTERP)))
		names = append(names, header.Name)
	}
}
