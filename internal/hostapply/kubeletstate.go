package hostapply

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/kubelet"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// kubeletFault takes one look. The health endpoint does not depend on the API server.
func (r *run) kubeletFault(ctx context.Context, args []string) error {
	command, err := r.kubeletCommand(ctx)
	if err != nil {
		return err
	}
	for _, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); !slices.Contains(command, arg) {
			return fmt.Errorf("the kubelet runs without the extra argument %s", name)
		}
	}
	flags := kubelet.ParseFlags(command)
	var configs []kubelet.Config
	for _, file := range append([]string{flags["config"]}, r.configDropIns(flags["config-dir"])...) {
		// What cannot be read leaves the defaults.
		if config, err := r.readConfig(file); err == nil {
			configs = append(configs, config)
		}
	}
	if address := flags.Healthz(configs); address != "" {
		if err := r.host.Healthz(ctx, address); err != nil {
			return fmt.Errorf("the kubelet's health check at %s fails: %w", address, err)
		}
	}
	return nil
}

// kubeletCommand is that of the running process, in which systemd has put in all variables.
func (r *run) kubeletCommand(ctx context.Context) ([]string, error) {
	unit, err := r.host.Unit(ctx, hostspec.KubeletUnit)
	if err != nil {
		return nil, unitFailure("ask for", hostspec.KubeletUnit, err)
	}
	if unit.ActiveState != active {
		return nil, fmt.Errorf("%s is %s", hostspec.KubeletUnit, unit.ActiveState)
	}
	command, err := r.host.CommandLine(unit.MainPID)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubelet's command line: %w", err)
	}
	return command, nil
}

func (r *run) readConfig(file string) (kubelet.Config, error) {
	content, err := r.disk.Read(file)
	if err != nil {
		return kubelet.Config{}, err
	}
	return parseConfig(file, content)
}

func parseConfig(file string, content []byte) (kubelet.Config, error) {
	config, err := kubelet.Parse(content)
	if err != nil {
		return config, fmt.Errorf("cannot use the kubelet's configuration in %s: %w", file, err)
	}
	return config, nil
}

// formatConfig drops the encoder's error, which may quote the content.
func formatConfig(file string, config kubelet.Config) ([]byte, error) {
	content, err := config.Bytes()
	if err != nil {
		return nil, fmt.Errorf("cannot write the kubelet's configuration for %s", file)
	}
	return content, nil
}

// configDropIns lists the files of --config-dir in the order in which the kubelet reads them.
func (r *run) configDropIns(dir string) (files []string) {
	if dir == "" {
		return nil
	}
	entries, _ := r.disk.List(dir) // The kubelet would not run if it could not list them.
	for _, entry := range entries {
		if file := path.Join(dir, entry.Name()); entry.IsDir() {
			files = append(files, r.configDropIns(file)...)
		} else if path.Ext(file) == ".conf" {
			files = append(files, file)
		}
	}
	return files
}
