// Package repository writes a release in the layout of clusterctl's local repositories.
package repository

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/components"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/installed"
)

// The names that clusterctl looks for, and the file of checksums beside them.
const (
	ProviderLabel  = installed.Provider
	ComponentsFile = "addon-components.yaml"
	MetadataFile   = "metadata.yaml"
	ChecksumsFile  = "checksums.txt"
)

// Release describes what to build. With no Commands and no Images it is the manifests alone.
type Release struct {
	// Source is the top of the checkout. To compile anything, the working directory must lie within it.
	Source string
	// Version is like v0.1.0. Empty means DefaultVersion.
	Version string
	// Image is where clusters will pull the image from. Empty means DefaultImage. With no tag it gets the version.
	Image string
	// Commands are the platforms that get the command.
	Commands []Platform
	// Images are the architectures that get the image.
	Images []string
	// Progress is told what is being built.
	Progress io.Writer
}

// Written is a finished release.
type Written struct {
	// Dir holds all of its files.
	Dir string
	// Version and Image are those of the Release, written in full.
	Version, Image string
}

// Write builds the release into output/addon-reboot/VERSION. It replaces that directory whole or not at all, and
// leaves other versions alone, since clusterctl reads both in an upgrade.
func (r Release) Write(ctx context.Context, output string) (Written, error) {
	r.Progress = cmp.Or(r.Progress, io.Discard)
	metadata, err := os.ReadFile(filepath.Join(r.Source, MetadataFile))
	if err != nil {
		return Written{}, fmt.Errorf("a release is built from the top of the checkout: %w", err)
	}
	if r.Version, err = parseVersion(r.Version, metadata); err != nil {
		return Written{}, err
	}
	if r.Image, err = parseImage(r.Image, r.Version); err != nil {
		return Written{}, err
	}
	if output == "" {
		return Written{}, errors.New("output must name a directory, such as out/release")
	}
	if err := os.MkdirAll(output, 0o755); err != nil {
		return Written{}, fmt.Errorf("output must name a directory: %w", err)
	}
	// Beside the result, so that a rename can put it in place.
	work, err := os.MkdirTemp(output, ".release-")
	if err != nil {
		return Written{}, err
	}
	defer func() { _ = os.RemoveAll(work) }()

	staged, dir := filepath.Join(work, "staged"), filepath.Join(output, ProviderLabel, r.Version)
	if err := r.build(ctx, metadata, staged, work); err != nil {
		return Written{}, err
	}
	if err := replace(dir, staged, filepath.Join(work, "earlier")); err != nil {
		return Written{}, err
	}
	return Written{Dir: dir, Version: r.Version, Image: r.Image}, nil
}

func (r Release) build(ctx context.Context, metadata []byte, dir, work string) error {
	manifests, err := components.Render(filepath.Join(r.Source, "config", "default"), r.Image)
	if err != nil {
		return err
	}
	err = errors.Join(os.Mkdir(dir, 0o755),
		os.WriteFile(filepath.Join(dir, ComponentsFile), manifests, 0o644),
		os.WriteFile(filepath.Join(dir, MetadataFile), metadata, 0o644))
	if err != nil {
		return err
	}
	for _, platform := range r.Commands {
		fmt.Fprintf(r.Progress, "Building the command for %s\n", platform)
		err := scratch.CompileFor(ctx, scratch.Module+"/cmd/clusterctl-reboot", platform.System, platform.Architecture,
			filepath.Join(dir, CommandFile(platform)), "-X", "main.releaseVersion="+r.Version)
		if err != nil {
			return err
		}
	}
	if err := r.writeImages(ctx, dir, work); err != nil {
		return err
	}
	return writeChecksums(dir)
}

// writeChecksums writes what sha256sum would.
func writeChecksums(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var sums []byte
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), file.Name())
	}
	return os.WriteFile(filepath.Join(dir, ChecksumsFile), sums, 0o644)
}

// replace puts staged in the place of dir. What was there goes to aside, and comes back if that fails.
func replace(dir, staged, aside string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := os.Rename(dir, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(staged, dir); err != nil {
		_ = os.Rename(aside, dir)
		return err
	}
	return nil
}
