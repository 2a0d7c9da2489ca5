package scratch

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Compile builds a main package into a static program for Linux.
func Compile(ctx context.Context, pkg, architecture, output string) error {
	return CompileFor(ctx, pkg, "linux", architecture, output)
}

// CompileFor is Compile for any system, with further flags for the linker.
func CompileFor(ctx context.Context, pkg, system, architecture, output string, linkFlags ...string) error {
	ldflags := strings.Join(append([]string{"-ldflags=-s", "-w"}, linkFlags...), " ")
	build := exec.CommandContext(ctx, "go", "build", ldflags, "-o", output, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return nil
}

func (p Program) layer(ctx context.Context, architecture, work string) (v1.Layer, error) {
	binary := filepath.Join(work, "bin", path.Base(p.Path))
	if err := Compile(ctx, p.Package, architecture, binary); err != nil {
		return nil, err
	}
	content, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	// The header has no time and no owner, so the same program gives the same layer.
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := writer.WriteHeader(&tar.Header{Name: path.Base(p.Path), Mode: 0o755, Size: int64(len(content))}); err != nil {
		return nil, err
	}
	_, err = writer.Write(content)
	if err := errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
