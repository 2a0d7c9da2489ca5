package guest

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
)

// overlay holds the guest's configuration, laid out as on its disk.
//
//go:embed overlay
var overlay embed.FS

// writeDisk makes a fresh disk from the Debian tree, so that no run sees another's state.
func writeDisk(ctx context.Context, o Options, tree, disk string) error {
	root := disk + ".root"
	defer func() { _ = os.RemoveAll(root) }()
	if err := run(ctx, "cp", "-a", tree, root); err != nil {
		return err
	}
	if err := errors.Join(addConfiguration(o, root), addPrograms(ctx, o, root)); err != nil {
		return err
	}
	if err := run(ctx, "mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", root, disk, "4G"); err != nil {
		return err
	}
	return giveToRoot(ctx, root, disk)
}

func addConfiguration(o Options, root string) error {
	machineID := make([]byte, 16)
	rand.Read(machineID)
	files := map[string][]byte{
		"etc/hostname":              []byte(o.NodeName + "\n"),
		"etc/machine-id":            fmt.Appendf(nil, "%x\n", machineID),
		"etc/default/kubelet":       fmt.Appendf(nil, "PROVIDER_ID=%q\n", o.ProviderID),
		"etc/kubernetes/kubeconfig": o.Kubeconfig,
	}
	err := fs.WalkDir(overlay, "overlay", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(path, "overlay/")], err = overlay.ReadFile(path)
		}
		return err
	})
	for name, content := range files {
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
	}
	return err
}

func addPrograms(ctx context.Context, o Options, root string) error {
	if err := run(ctx, "install", "-m", "755", o.Kubelet, filepath.Join(root, "usr/bin/kubelet")); err != nil {
		return err
	}
	pause := scratch.Image{Tag: PauseImage, Architecture: Architecture, Programs: []scratch.Program{
		{Package: scratch.Module + "/e2e/vm/pause", Path: "/pause"},
	}}
	for i, image := range append([]scratch.Image{pause}, o.Images...) {
		if err := image.Write(ctx, filepath.Join(root, "var/lib/images", fmt.Sprintf("%d.tar", i))); err != nil {
			return err
		}
	}
	for i, archive := range o.Archives {
		if err := run(ctx, "cp", archive, filepath.Join(root, "var/lib/images", fmt.Sprintf("archive-%d.tar", i))); err != nil {
			return err
		}
	}
	if o.Gateway == "" {
		return nil
	}
	return addGateway(ctx, o, root)
}

// giveToRoot edits the owners on the disk, where mke2fs has copied those of the host.
func giveToRoot(ctx context.Context, root, disk string) error {
	var script strings.Builder
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		fmt.Fprintf(&script, "sif \"/%[1]s\" uid 0\nsif \"/%[1]s\" gid 0\n", path)
		return err
	})
	commands := filepath.Join(root, "commands")
	if err := errors.Join(err, os.WriteFile(commands, []byte(script.String()), 0o644)); err != nil {
		return err
	}
	return run(ctx, "debugfs", "-w", "-f", commands, disk)
}
