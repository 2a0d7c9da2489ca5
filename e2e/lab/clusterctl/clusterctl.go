// Package clusterctl runs the real clusterctl against labs, from local repositories alone.
//
//	l, err := lab.Start(ctx, lab.Options{NoAddon: true})
//	err = clusterctl.Prepare(ctx, l)
//	ctl, err := clusterctl.New(ctx, progress, dir)
//	_, err = ctl.AddRelease(ctx, repository.Release{})
//	_, err = ctl.Run(ctx, l, "init", "--addon", "reboot")
//	err = l.AdoptAddon(ctx)
//
// For move and describe an ordinary lab needs only Prepare.
package clusterctl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/repository"
)

// Every provider that clusterctl may install unasked is local, and it never installs cert-manager.
const configuration = `cert-manager: {externallyProvisioned: "true", timeout: 2m}
providers:
  - {name: reboot, type: AddonProvider, url: "${HOME}/addon-reboot/latest/addon-components.yaml"}
  - {name: cluster-api, type: CoreProvider, url: "${HOME}/cluster-api/%s/core-components.yaml"}
  - {name: kubeadm, type: BootstrapProvider, url: "${HOME}/bootstrap-kubeadm/latest/bootstrap-components.yaml"}
  - {name: kubeadm, type: ControlPlaneProvider, url: "${HOME}/control-plane-kubeadm/latest/control-plane-components.yaml"}
`

// Clusterctl is the program with a home of its own.
type Clusterctl struct {
	// Home holds its configuration and the repositories.
	Home string
	// Config is the path of its configuration file.
	Config string
	// Env is all of the environment that it gets besides its home, such as a provider's variables.
	Env []string

	binary string
	core   workspace.Module
}

// New builds clusterctl if need be, and makes the empty directory home its home.
func New(ctx context.Context, progress io.Writer, home string) (*Clusterctl, error) {
	core, err := workspace.ClusterAPI(ctx)
	if err != nil {
		return nil, err
	}
	c := &Clusterctl{Home: home, Config: filepath.Join(home, "clusterctl.yaml"), core: core}
	if c.binary, err = workspace.BuildOnce(ctx, progress, "clusterctl-"+core.Version, workspace.ClusterAPIModule+"/cmd/clusterctl"); err != nil {
		return nil, err
	}
	metadata, err := os.ReadFile(filepath.Join(core.Dir, repository.MetadataFile))
	if err != nil {
		return nil, err
	}
	return c, errors.Join(
		os.MkdirAll(c.coreFile(""), 0o750),
		os.WriteFile(c.coreFile(repository.MetadataFile), metadata, 0o600),
		os.WriteFile(c.Config, fmt.Appendf(nil, configuration, core.Version), 0o600))
}

func (c *Clusterctl) coreFile(name string) string {
	return filepath.Join(c.Home, "cluster-api", c.core.Version, name)
}

// AddCore renders Cluster API's own components, for a first init. A lab runs Cluster API already, and needs none.
func (c *Clusterctl) AddCore() error {
	components, err := manifests.Render(filepath.Join(c.core.Dir, "core", "config", "default"))
	if err != nil {
		return err
	}
	return os.WriteFile(c.coreFile("core-components.yaml"), components, 0o600)
}

// AddRelease builds a release of the checkout elsewhere, copies it into Home and removes the original.
func (c *Clusterctl) AddRelease(ctx context.Context, release repository.Release) (_ repository.Written, err error) {
	if release.Source, err = workspace.Root(); err != nil {
		return repository.Written{}, err
	}
	output, err := os.MkdirTemp("", "release-")
	if err != nil {
		return repository.Written{}, err
	}
	defer func() { _ = os.RemoveAll(output) }()
	written, err := release.Write(ctx, output)
	if err != nil {
		return repository.Written{}, err
	}
	written.Dir = filepath.Join(c.Home, repository.ProviderLabel, written.Version)
	return written, os.CopyFS(c.Home, os.DirFS(output))
}

// Run runs clusterctl against a lab's management cluster, and returns its standard output. An error holds all that it said.
func (c *Clusterctl) Run(ctx context.Context, l *lab.Lab, args ...string) (string, error) {
	return c.RunWith(ctx, l.Management.Kubeconfig, args...)
}

// RunWith is Run for any kubeconfig, or for none.
func (c *Clusterctl) RunWith(ctx context.Context, kubeconfig string, args ...string) (string, error) {
	var complaints strings.Builder
	command := exec.CommandContext(ctx, c.binary, args...)
	// A plugin is found only if its name comes first, and takes no such flag.
	if len(args) > 0 && args[0] != "reboot" {
		command.Args = append(command.Args, "--config="+c.Config)
	}
	command.Dir, command.Stderr = c.Home, &complaints
	command.Env = append([]string{
		"HOME=" + c.Home, "KUBECONFIG=" + kubeconfig, "CLUSTERCTL_DISABLE_VERSIONCHECK=true", "GOPROXY=off",
	}, c.Env...)
	output, err := command.Output()
	if err != nil {
		return string(output), fmt.Errorf("clusterctl %s: %w\n%s%s", strings.Join(args, " "), err, output, complaints.String())
	}
	return string(output), nil
}
