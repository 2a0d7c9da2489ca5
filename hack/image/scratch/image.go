// Package scratch builds container images that hold Go programs and nothing
// else, with no container engine and no base image.
package scratch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

const (
	// Module is the import path of this project, and of its manager.
	Module = "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot"

	// DefaultTag names the product's image unless another name is given.
	DefaultTag = "cluster-api-addon-provider-reboot:dev"

	// user is a number so that a kubelet can verify runAsNonRoot.
	user = "65532:65532"
)

// architectures are those for which Kubernetes releases a kubelet.
var architectures = []string{"amd64", "arm64", "ppc64le", "s390x"}

// Program is one Go program in an image.
type Program struct {
	// Package is the import path of its main package.
	Package string
	// Path is where the image keeps it, directly under the root.
	Path string
}

// Image describes an image to build.
type Image struct {
	Tag          string
	Architecture string
	// Programs get a layer each. The first is the entrypoint.
	Programs []Program
}

// Product describes the one image that holds the manager and the host helper.
func Product(tag, architecture string) Image {
	return Image{Tag: tag, Architecture: architecture, Programs: []Program{
		{Package: Module, Path: "/manager"},
		{Package: Module + "/cmd/host-helper", Path: helper.Path},
	}}
}

// Write builds the image into an archive that `docker load` and `ctr images
// import` read. The working directory must lie within the module.
func (i Image) Write(ctx context.Context, output string) error {
	tag, err := name.NewTag(strings.TrimSpace(i.Tag))
	if err != nil {
		return fmt.Errorf("tag %q is not of the form [registry/]name:tag, with the name in lower case: %w", i.Tag, err)
	}
	architecture, err := ParseArchitecture(i.Architecture)
	if err != nil {
		return err
	}
	work, err := workDirFor(output)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()

	image, err := Assemble(ctx, i.Programs, architecture, work)
	if err != nil {
		return err
	}
	archive := filepath.Join(work, "archive")
	if err := tarball.WriteToFile(archive, tag, image); err != nil {
		return fmt.Errorf("writing the image: %w", err)
	}
	return os.Rename(archive, output)
}

// workDirFor makes a directory beside the output, so that a rename can put the
// finished archive in place and a failed build leaves no half of one.
func workDirFor(output string) (string, error) {
	if info, err := os.Stat(output); output == "" || strings.HasSuffix(output, "/") || err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("output %q must name a file, such as out/image.tar", output)
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o755); err != nil {
		return "", fmt.Errorf("output %q: %w", output, err)
	}
	return os.MkdirTemp(filepath.Dir(output), ".image-")
}

// Assemble compiles the programs in the directory work, and returns an image that needs it no longer.
func Assemble(ctx context.Context, programs []Program, architecture, work string) (v1.Image, error) {
	if len(programs) == 0 {
		return nil, errors.New("an image needs at least one program")
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           "linux",
		Architecture: architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: []string{programs[0].Path}, User: user, WorkingDir: "/"},
	})
	if err != nil {
		return nil, err
	}
	for _, program := range programs {
		layer, err := program.layer(ctx, architecture, work)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}

// ParseArchitecture gives Go's name for one. It also takes the spellings of uname and of docker's --platform.
func ParseArchitecture(text string) (string, error) {
	architecture := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "linux/")
	architecture = strings.NewReplacer("x86_64", "amd64", "x86-64", "amd64", "aarch64", "arm64").Replace(architecture)
	if !slices.Contains(architectures, architecture) {
		return "", fmt.Errorf("architecture %q is not one of %s", text, strings.Join(architectures, ", "))
	}
	return architecture, nil
}
