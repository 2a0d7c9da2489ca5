package workspace

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Module is a Go module that the project depends on.
type Module struct{ Version, Dir string }

// FindModule returns the version that go.mod asks for, downloading it if needed.
func FindModule(ctx context.Context, path string) (Module, error) {
	output, err := runGo(ctx, "mod", "download", "-json", path)
	if err != nil {
		return Module{}, err
	}
	var module Module
	return module, json.Unmarshal(output, &module)
}

// Build brings bin/lab/name up to date with the main package pkg, and returns its path.
func Build(ctx context.Context, progress io.Writer, name, pkg string) (string, error) {
	return withBinary(ctx, progress, name, func(path string) error {
		return build(ctx, progress, path, pkg)
	})
}

// BuildOnce is Build for a package that cannot change, because name holds its version.
func BuildOnce(ctx context.Context, progress io.Writer, name, pkg string) (string, error) {
	return withBinary(ctx, progress, name, func(path string) error {
		if exists(path) {
			return nil
		}
		if err := build(ctx, progress, path+".partial", pkg); err != nil {
			return err
		}
		return os.Rename(path+".partial", path)
	})
}

func withBinary(ctx context.Context, progress io.Writer, name string, update func(path string) error) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "lab", name)
	unlock, err := Lock(ctx, path+".lock", func() {
		_, _ = fmt.Fprintf(progress, "Waiting for another process that is building %s\n", name)
	})
	if err != nil {
		return "", err
	}
	defer unlock()
	return path, update(path)
}

func build(ctx context.Context, progress io.Writer, path, pkg string) error {
	_, _ = fmt.Fprintf(progress, "Building %s (minutes the first time, then seconds)\n", strings.TrimSuffix(filepath.Base(path), ".partial"))
	// Without a version stamp a commit needs no new link, and without debug data a link takes half as long.
	_, err := runGo(ctx, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, pkg)
	return err
}

func runGo(ctx context.Context, args ...string) ([]byte, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	var complaints strings.Builder
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir = root
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s%s", strings.Join(args, " "), err, output, complaints.String())
	}
	return output, nil
}
