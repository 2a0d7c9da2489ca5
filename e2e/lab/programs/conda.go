package programs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

type condaPackage struct{ name, version string }

// condaPackages has every program. Those with no package always come from their official release: conda-forge's
// prometheus leaves promtool out.
var condaPackages = map[string]condaPackage{
	Etcd:              {"etcd", "3.4.16"},
	APIServer:         {"kubernetes-server", KubernetesVersion},
	ControllerManager: {"kubernetes-server", KubernetesVersion},
	Scheduler:         {"kubernetes-server", KubernetesVersion},
	Kubectl:           {"kubernetes-client", KubernetesVersion},
	Prometheus:        {"prometheus", "2.34.0"},
	Promtool:          {},
	Tilt:              {"tilt", tiltRelease},
	Kubelet:           {"kubernetes-node", KubernetesVersion},
}

func findConda() (string, bool) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	return "", false
}

// installWithConda makes a new environment each time, so programs that are running are never replaced.
func (f finder) installWithConda(ctx context.Context, conda string, names []string) error {
	var specs []string
	for _, name := range names {
		specs = append(specs, condaPackages[name].name+"="+condaPackages[name].version)
	}
	slices.Sort(specs)
	specs = slices.Compact(specs)
	f.say("Installing %s from conda-forge into %s", strings.Join(specs, ", "), f.dir)

	parent, err := os.MkdirTemp(f.dir, "conda-")
	if err != nil {
		return err
	}
	prefix := filepath.Join(parent, "env")
	args := append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, specs...)
	if output, err := exec.CommandContext(ctx, conda, args...).CombinedOutput(); err != nil {
		_ = os.RemoveAll(parent)
		return fmt.Errorf("%s failed: %w\n%s", filepath.Base(conda), err, strings.TrimSpace(string(output)))
	}
	return f.linkAll(prefix)
}

// linkAll also links what came along unasked, which saves the next caller an installation.
func (f finder) linkAll(prefix string) error {
	for name := range condaPackages {
		link, target := filepath.Join(f.dir, name), filepath.Join(prefix, "bin", name)
		if !runnable(target) || runnable(link) {
			continue
		}
		relative, err := filepath.Rel(f.dir, target)
		if err != nil {
			return err
		}
		_ = os.Remove(link) // It may dangle.
		if err := os.Symlink(relative, link); err != nil {
			return err
		}
	}
	return nil
}

func runnable(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}
