// Package programs finds etcd, Prometheus, Tilt and the Kubernetes programs, and installs those that are missing.
package programs

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

// The programs that Find knows.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Kubectl           = "kubectl"
	Kubelet           = "kubelet"
	Tilt              = "tilt"
	Prometheus        = "prometheus"
	Promtool          = "promtool"
)

// KubernetesVersion is the release that Find installs. A program that is already there may be of another.
const KubernetesVersion = "1.34.3"

// Find returns the path of each named program. It takes what KUBEBUILDER_ASSETS or PATH has, and
// installs the rest under the repository's bin directory: from conda-forge if micromamba, mamba or
// conda is there, else from the official releases. Several processes may call it at once.
func Find(ctx context.Context, progress io.Writer, names ...string) (map[string]string, error) {
	root, err := workspace.Root()
	if err != nil {
		return nil, err
	}
	if progress == nil {
		progress = io.Discard
	}
	return finder{
		dir:      filepath.Join(root, "bin", "kubernetes-"+KubernetesVersion),
		os:       runtime.GOOS,
		arch:     runtime.GOARCH,
		releases: officialReleases,
		progress: progress,
	}.find(ctx, names)
}

type finder struct {
	dir      string
	os, arch string
	releases releases
	progress io.Writer
}

func (f finder) find(ctx context.Context, names []string) (map[string]string, error) {
	for _, name := range names {
		if _, known := condaPackages[name]; !known {
			return nil, fmt.Errorf("unknown program %q: choose from %s",
				name, strings.Join(slices.Sorted(maps.Keys(condaPackages)), ", "))
		}
	}
	if _, missing := f.locate(names); len(missing) > 0 {
		if err := f.install(ctx, missing); err != nil {
			return nil, err
		}
	}
	paths, missing := f.locate(names)
	if len(missing) > 0 {
		return nil, fmt.Errorf("%s cannot be run from %s: delete that directory and try again", strings.Join(missing, ", "), f.dir)
	}
	return paths, nil
}

func (f finder) locate(names []string) (paths map[string]string, missing []string) {
	paths = map[string]string{}
	for _, name := range names {
		if path, found := f.lookUp(name); found {
			paths[name] = path
		} else {
			missing = append(missing, name)
		}
	}
	return paths, missing
}

func (f finder) lookUp(name string) (string, bool) {
	candidates := []string{name, filepath.Join(f.dir, name)}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		candidates = slices.Insert(candidates, 0, filepath.Join(assets, name))
	}
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		if path, err = filepath.Abs(path); err == nil {
			return path, true
		}
	}
	return "", false
}

func (f finder) install(ctx context.Context, names []string) error {
	if f.os != "linux" {
		return fmt.Errorf("cannot install %s: Kubernetes publishes its servers for Linux only, and this is %s. "+
			"On macOS or Windows, run this in a Linux virtual machine or container, "+
			"or build the programs yourself and set KUBEBUILDER_ASSETS to their directory", strings.Join(names, ", "), f.os)
	}
	unlock, err := workspace.Lock(ctx, filepath.Join(f.dir, ".lock"), func() {
		f.say("Waiting for another process that is installing into %s", f.dir)
	})
	if err != nil {
		return err
	}
	defer unlock()

	if _, names = f.locate(names); len(names) == 0 {
		return nil
	}
	packaged := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return condaPackages[name].name == "" })
	if conda, found := findConda(); found && len(packaged) > 0 {
		switch err := f.installWithConda(ctx, conda, packaged); {
		case err == nil:
			names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(packaged, name) })
		case ctx.Err() != nil:
			return err
		default:
			f.say("%v\nTrying the official releases instead", err)
		}
	}
	for _, name := range names {
		if err := f.download(ctx, name); err != nil {
			return fmt.Errorf("installing %s: %w (to use a copy of your own, put it on PATH or in KUBEBUILDER_ASSETS)", name, err)
		}
	}
	return nil
}

func (f finder) say(format string, args ...any) {
	_, _ = fmt.Fprintf(f.progress, format+"\n", args...)
}
