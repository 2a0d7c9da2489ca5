package repository

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
)

// IndexFile is an OCI archive of the image for all architectures, to be pushed as one tag.
const IndexFile = "image-oci.tar"

// ImageFile names the archive for one architecture, which Docker and containerd load.
func ImageFile(architecture string) string { return "image-linux-" + architecture + ".tar" }

func (r Release) writeImages(ctx context.Context, dir, work string) error {
	if len(r.Images) == 0 {
		return nil
	}
	tag, err := name.NewTag(r.Image)
	if err != nil {
		return err
	}
	var index v1.ImageIndex = empty.Index
	for _, architecture := range r.Images {
		fmt.Fprintf(r.Progress, "Building the image for %s\n", architecture)
		image, err := scratch.Assemble(ctx, scratch.Product(r.Image, architecture).Programs, architecture, work)
		if err != nil {
			return err
		}
		if err := tarball.WriteToFile(filepath.Join(dir, ImageFile(architecture)), tag, image); err != nil {
			return fmt.Errorf("writing the image: %w", err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	path, err := layout.Write(filepath.Join(work, "oci"), empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{"org.opencontainers.image.ref.name": tag.TagStr(), "io.containerd.image.name": r.Image}
	if err := path.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	return archive(string(path), filepath.Join(dir, IndexFile))
}

func archive(dir, output string) error {
	file, err := os.Create(output)
	if err != nil {
		return err
	}
	writer := tar.NewWriter(file)
	return errors.Join(writer.AddFS(os.DirFS(dir)), writer.Close(), file.Close())
}
