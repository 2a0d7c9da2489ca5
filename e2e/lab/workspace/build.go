package workspace

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/race"
)

// Module is a Go module that the project depends on.
type Module struct{ Version, Dir string }

// ClusterAPIModule holds Cluster API's core manager, its manifests and clusterctl.
const ClusterAPIModule = "sigs.k8s.io/cluster-api"

// ClusterAPI returns the version of that module that go.mod asks for, downloading it if needed.
func ClusterAPI(ctx context.Context) (Module, error) {
	output, err := runGo(ctx, nil, "mod", "download", "-json", ClusterAPIModule)
	if err != nil {
		return Module{}, err
	}
	var module Module
	err = json.Unmarshal(output, &module)
	return module, err
}

// Build brings bin/lab/name up to date with the main package pkg, and returns its path. If the caller has the race
// detector, so has the program.
func Build(ctx context.Context, progress io.Writer, name, pkg string) (string, error) {
	if race.Enabled {
		name += "-race"
	}
	return withBinary(ctx, progress, name, func(path string) error {
		return build(ctx, progress, path, ".", pkg, race.Enabled)
	})
}

// BuildOnce is Build for another project's package, which cannot change because name holds its version. Its races
// are not ours to find.
func BuildOnce(ctx context.Context, progress io.Writer, name, pkg string) (string, error) {
	return withBinary(ctx, progress, name, func(path string) error {
		if exists(path) {
			return nil
		}
		if err := build(ctx, progress, path+".partial", ".", pkg, false); err != nil {
			return err
		}
		return os.Rename(path+".partial", path)
	})
}

// BuildTool is Build for a program that the module hack/tools/name pins.
func BuildTool(ctx context.Context, progress io.Writer, name, pkg string) (string, error) {
	return withBinary(ctx, progress, name, func(path string) error {
		return build(ctx, progress, path, filepath.Join("hack", "tools", name), pkg, false)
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

func build(ctx context.Context, progress io.Writer, path, module, pkg string, detectRaces bool) error {
	_, _ = fmt.Fprintf(progress, "Building %s (minutes the first time, then seconds)\n", strings.TrimSuffix(filepath.Base(path), ".partial"))
	cgo := "CGO_ENABLED=0"
	if detectRaces {
		cgo = "CGO_ENABLED=1"
	}
	// Without a version stamp a commit needs no new link, and without debug data a link takes half as long.
	_, err := runGo(ctx, []string{cgo}, "build", "-C", module, "-race="+strconv.FormatBool(detectRaces), "-buildvcs=false", "-ldflags=-s -w", "-o", path, pkg)
	return err
}

func runGo(ctx context.Context, env []string, args ...string) ([]byte, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	var complaints strings.Builder
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir, command.Env = root, append(os.Environ(), env...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s%s", strings.Join(args, " "), err, output, complaints.String())
	}
	return output, nil
}
