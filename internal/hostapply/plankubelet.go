package hostapply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/kubelet"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// planConfig merges the fragment over the node's own file, in that file.
func (p *plan) planConfig(ctx context.Context) error {
	bundle := p.order.Bundle
	if len(bundle.KubeletConfig) == 0 {
		return p.adoptEdits()
	}
	fragment, err := parseConfig("the profile", bundle.KubeletConfig)
	if err != nil {
		return err
	}
	own, err := p.ownArgs(ctx)
	if err != nil {
		return err
	}
	flags := kubelet.ParseFlags(slices.Concat(own, bundle.KubeletArgs))
	if flags["config"] == "" {
		return errors.New("the kubelet runs without --config; use kubelet.extraArgs in place of kubelet.config")
	}
	claim := fileClaim{Key: hostspec.ConfigKey, Spec: specOf([]string{flags["config"], string(bundle.KubeletConfig)})}
	kept, err := p.keep(claim)
	if err == nil && (!kept || !slices.Equal(bundle.KubeletArgs, p.before.KubeletArgs)) {
		err = p.checkOverrides(flags, fragment)
	}
	if err != nil || kept {
		return err
	}
	if err := p.adoptEdits(); err != nil {
		return err
	}
	if claim.Path, err = p.disk.Follow(flags["config"]); err != nil {
		return err
	}
	if claim.Made, err = p.merged(claim.Path, fragment); err != nil {
		return err
	}
	return p.claim(claim)
}

// ownArgs are those of the running kubelet, without the ones that the last bundle added.
func (p *plan) ownArgs(ctx context.Context) ([]string, error) {
	command, err := p.kubeletCommand(ctx)
	if err != nil {
		return nil, notApplied(err)
	}
	if own := len(command) - len(p.before.KubeletArgs); own >= 0 && slices.Equal(command[own:], p.before.KubeletArgs) {
		return command[:own], nil
	}
	return command, nil
}

func (p *plan) merged(file string, fragment kubelet.Config) (disk.Entry, error) {
	prior, had := p.before.fileAt(file)
	own := prior.Original
	content, err := p.read(own)
	if !had {
		if content, err = p.disk.Read(file); err == nil {
			own, err = p.disk.Look(file)
		}
	}
	if err != nil {
		return own, err
	}
	config, err := parseConfig(file, content)
	if err != nil {
		return own, err
	}
	config.Merge(fragment)
	if content, err = formatConfig(file, config); err != nil {
		return own, err
	}
	own.Digest = p.offer(content)
	return own, nil
}

// adoptEdits makes what others, such as kubeadm, have written to the file since part of the original. Putting back
// the bytes from before would undo an upgrade.
func (p *plan) adoptEdits() error {
	i := slices.IndexFunc(p.before.Files, func(c fileClaim) bool { return c.Key == hostspec.ConfigKey })
	if i < 0 {
		return nil
	}
	claim := &p.before.Files[i]
	now, err := p.disk.Look(claim.Path)
	if err != nil || now.Digest == "" || now.Digest == claim.Made.Digest {
		return err
	}
	originalContent, err := p.read(claim.Original)
	if err != nil {
		return err
	}
	content, err := p.disk.Read(claim.Path)
	if err != nil {
		return err
	}
	var configs [3]kubelet.Config
	for i, text := range [][]byte{content, p.before.KubeletConfig, originalContent} {
		if configs[i], err = parseConfig(claim.Path, text); err != nil {
			return err
		}
	}
	if edited := configs[0]; edited.Unmerge(configs[1], configs[2]) {
		if content, err = formatConfig(claim.Path, edited); err != nil {
			return err
		}
	}
	claim.Original, claim.Original.Digest = now, p.offer(content)
	return nil
}

// checkOverrides refuses a field that would have no effect.
func (p *plan) checkOverrides(flags kubelet.Flags, fragment kubelet.Config) error {
	ours := kubelet.ParseFlags(p.order.Bundle.KubeletArgs)
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		if _, meant := ours[flag]; !meant {
			if field := flags.Overrides(flag, fragment); field != "" {
				return fmt.Errorf("the node's own flag --%s overrides kubelet.config.%s; set %[1]s in kubelet.extraArgs instead", flag, field)
			}
		}
	}
	for _, file := range p.configDropIns(flags["config-dir"]) {
		content, err := p.future(file)
		if err != nil {
			return err
		}
		// A file that cannot be parsed keeps the kubelet from starting, which the check finds.
		if dropIn, err := kubelet.Parse(content); err == nil {
			if field := dropIn.Overrides(fragment); field != "" {
				return fmt.Errorf("%s overrides kubelet.config.%s; set the field in a file that sorts later in that directory instead", file, field)
			}
		}
	}
	return nil
}

// planArgs repeats the node's own command in a drop-in, with the extra arguments after it.
func (p *plan) planArgs(ctx context.Context) error {
	args := p.order.Bundle.KubeletArgs
	if len(args) == 0 {
		return nil
	}
	unit, err := p.unit(ctx, hostspec.KubeletUnit)
	if err != nil {
		return err
	}
	files, changes := p.kubeletUnitFiles(unit.Files)
	claim := fileClaim{Key: hostspec.ArgKey, Spec: specOf(args)}
	if !changes {
		if kept, err := p.keep(claim); kept {
			return err
		}
	}
	own, err := p.ownArgs(ctx)
	if err != nil {
		return err
	}
	if flag := kubelet.ParseFlags(args).Joined(kubelet.ParseFlags(own)); flag != "" {
		return fmt.Errorf("the kubelet would add kubelet.extraArgs.%s to the node's own --%[1]s, and not override it; first take that out of the file that sets it", flag)
	}
	command, err := ownCommand(files, p.future)
	if err != nil {
		return err
	}
	if claim.Path, err = p.disk.Place(layout.KubeletDropIn); err != nil {
		return err
	}
	claim.Made = disk.Entry{Digest: p.offer(kubelet.DropIn(command, args)), Mode: 0o644}
	return p.claim(claim)
}

// kubeletUnitFiles lists the unit's file and its drop-ins as they will be, and reports whether the bundle changes any.
func (p *plan) kubeletUnitFiles(loaded []string) (files []string, changes bool) {
	const ownFile = layout.UnitDir + "/" + hostspec.KubeletUnit
	candidates := slices.Clone(loaded)
	for _, claim := range slices.Concat(p.before.Files, p.Next.Files) {
		file := strings.TrimPrefix(claim.Key, hostspec.FileKey)
		if path.Base(file) != hostspec.KubeletUnit && path.Base(path.Dir(file)) != hostspec.KubeletUnit+".d" {
			continue
		}
		prior, _ := p.before.fileByKey(claim.Key)
		next, _ := p.Next.fileByKey(claim.Key)
		changes = changes || prior.Spec != next.Spec || p.repairs(claim.Key)
		if strings.HasPrefix(file, ownFile) {
			// What it hides, or has hidden, may come to count.
			rest := strings.TrimPrefix(file, layout.UnitDir)
			candidates = append([]string{file}, append(candidates, "/usr/lib/systemd/system"+rest, "/lib/systemd/system"+rest)...)
		}
	}
	// Of files with one name the first counts. One that cannot be read is kept, so that its error is reported.
	byName := map[string]string{}
	for _, file := range slices.Backward(candidates) {
		if content, err := p.future(file); content != nil || err != nil || (p.disk.Has(file) && !p.claimed(file)) {
			byName[path.Base(file)] = file
		}
	}
	if file := byName[hostspec.KubeletUnit]; file != "" {
		files = append(files, file)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if path.Ext(name) == ".conf" {
			files = append(files, byName[name])
		}
	}
	return files, changes
}

func (p *plan) claimed(file string) bool {
	_, had := p.before.fileByKey(hostspec.FileKey + file)
	return had
}

// ownCommand is the ExecStart that a unit's files give, apart from our drop-in.
func ownCommand(files []string, read func(string) ([]byte, error)) (string, error) {
	var commands []string
	for _, file := range files {
		if path.Base(file) == path.Base(layout.KubeletDropIn) {
			continue
		}
		content, err := read(file)
		if err != nil {
			return "", err
		}
		if path.Base(file) > path.Base(layout.KubeletDropIn) && len(kubelet.Commands(nil, content)) > 0 {
			return "", fmt.Errorf("%s sets ExecStart and would override kubelet.extraArgs; give it a name that sorts before %s",
				file, path.Base(layout.KubeletDropIn))
		}
		commands = kubelet.Commands(commands, content)
	}
	if len(commands) != 1 {
		return "", fmt.Errorf("%s has %d ExecStart commands, and kubelet.extraArgs needs just one", hostspec.KubeletUnit, len(commands))
	}
	return commands[0], nil
}
