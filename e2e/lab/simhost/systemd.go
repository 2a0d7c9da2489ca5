package simhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
)

// A service heeds these words in its arguments, and in the files that those name.
const (
	// Poison makes it fail. With Restart=always it then hits its start limit.
	Poison = "lab-poison"
	// Flap makes it crash and restart every few seconds, and look well in between.
	Flap = "lab-flap"
	// Deaf makes a kubelet run and not answer.
	Deaf = "lab-deaf"
)

const active, inactive, failed = "active", "inactive", "failed"

type unit struct {
	Definition
	State, Trait string
	LimitHit     bool
	// Args and Settings are those of the last start.
	Args     []string
	Settings settings
}

// unit loads one that is new. Otherwise its files count only after a reload.
func (h *Host) unit(name string) *unit {
	if h.state.Units[name] == nil {
		h.state.Units[name] = &unit{State: inactive}
	}
	u := h.state.Units[name]
	if len(u.Files) == 0 && u.State == inactive {
		u.Definition = h.load(name)
	}
	return u
}

// SystemState implements hostapply.Systemd.
func (h *Host) SystemState(context.Context) (string, error) {
	return read(h, func() string { return h.state.System }), nil
}

// Unit implements hostapply.Systemd. Every job is done at once.
func (h *Host) Unit(_ context.Context, name string) (hostapply.Unit, error) {
	return read(h, func() hostapply.Unit {
		u := h.unit(name)
		described := hostapply.Unit{LoadState: "loaded", ActiveState: u.State, Files: u.Files, Oneshot: u.last("Type") == "oneshot"}
		switch {
		case u.Masked:
			described.LoadState, described.UnitFileState = "masked", "masked"
		case len(u.Files) == 0:
			described.LoadState = "not-found"
		case len(h.links(name)) > 0:
			described.UnitFileState = "enabled"
		case u.last("WantedBy") == "":
			described.UnitFileState = "static"
		default:
			described.UnitFileState = "disabled"
		}
		if described.Invocation = fmt.Sprint(h.state.Starts[name]); u.Trait == Flap {
			described.Invocation += fmt.Sprint("-", int(h.state.Uptime/(3*time.Second)))
		}
		if name == kubeletUnit && u.State == active {
			described.MainPID = kubeletPID
		}
		return described
	}), nil
}

// Reload implements hostapply.Systemd.
func (h *Host) Reload(ctx context.Context) error {
	return h.change(ctx, func() error {
		for name, u := range h.state.Units {
			u.Definition = h.load(name)
		}
		return nil
	})
}

func (h *Host) links(name string) []string {
	links, _ := filepath.Glob(filepath.Join(h.name(layout.UnitDir), "*.wants", name)) // The pattern is sound.
	return links
}

// Enable implements hostapply.Systemd.
func (h *Host) Enable(ctx context.Context, name string) error {
	return h.change(ctx, func() error { return h.enable(name) })
}

func (h *Host) enable(name string) (err error) {
	definition := h.load(name)
	if len(definition.Files) == 0 {
		return fmt.Errorf("unit file %s does not exist", name)
	}
	for target := range strings.FieldsSeq(definition.last("WantedBy")) {
		dir := filepath.Join(h.name(layout.UnitDir), target+".wants")
		if link := filepath.Join(dir, name); !slices.Contains(h.links(name), link) {
			err = errors.Join(err, os.MkdirAll(dir, 0o755), os.Symlink(definition.Files[0], link))
		}
	}
	return err
}

// Disable implements hostapply.Systemd.
func (h *Host) Disable(ctx context.Context, name string) error {
	return h.change(ctx, func() (err error) {
		for _, link := range h.links(name) {
			err = errors.Join(err, os.Remove(link))
		}
		return err
	})
}

// Start implements hostapply.Systemd.
func (h *Host) Start(ctx context.Context, name string) error {
	return h.change(ctx, func() error {
		if h.unit(name).State == active {
			return nil
		}
		return h.start(name)
	})
}

// Restart implements hostapply.Systemd.
func (h *Host) Restart(ctx context.Context, name string) error {
	return h.change(ctx, func() error { return h.start(name) })
}

// Stop implements hostapply.Systemd.
func (h *Host) Stop(ctx context.Context, name string) error {
	return h.change(ctx, func() error {
		if u := h.unit(name); u.State == active {
			u.State = inactive
		}
		return nil
	})
}

// ResetFailed implements hostapply.Systemd.
func (h *Host) ResetFailed(ctx context.Context, name string) error {
	return h.change(ctx, func() error {
		if u := h.unit(name); u.State == failed {
			u.State, u.LimitHit = inactive, false
		}
		return nil
	})
}

func (h *Host) start(name string) error {
	u := h.unit(name)
	switch {
	case h.state.System == "stopping":
		return errors.New("the transaction is destructive")
	case len(u.Files) == 0:
		return fmt.Errorf("unit %s not found", name)
	case u.LimitHit:
		return nil
	}
	h.state.Starts[name]++
	h.started = append(h.started, name)
	u.Args, u.State = h.commandOf(u), active
	u.Trait = h.traitOf(u.Args)
	works := u.Trait != Poison && (h.options.Fails == nil || !h.options.Fails(name))
	if strings.HasSuffix(name, ".service") {
		works = works && h.canRun(u.Args)
	}
	if name == kubeletUnit {
		var err error
		u.Settings, err = h.kubeletSettings(u.Args)
		works = works && err == nil
	}
	switch {
	case !works:
		u.State, u.LimitHit = failed, u.last("Restart") == "always"
	case name == layout.GuardService, u.last("Type") == "oneshot" && !slices.Contains([]string{"yes", "true"}, u.last("RemainAfterExit")):
		u.State = inactive
	}
	return nil
}

// canRun takes any program to be there, except in /var.
func (h *Host) canRun(args []string) bool {
	if len(args) == 0 || filepath.Base(args[0]) == "false" {
		return false
	}
	info, err := os.Stat(h.name(args[0]))
	return !strings.HasPrefix(args[0], "/var/") || (err == nil && info.Mode()&0o100 != 0 && !h.state.NoExec)
}

func (h *Host) traitOf(args []string) (trait string) {
	for _, text := range args {
		// The helper's copy may be a program that holds these very words.
		if _, file, _ := strings.Cut(text, "/"); file != "" && "/"+file != layout.HelperCopy {
			content, _ := os.ReadFile(h.name(file)) // It need not be a file.
			text += string(content)
		}
		for _, word := range []string{Poison, Flap, Deaf} {
			if strings.Contains(text, word) {
				trait = cmp.Or(trait, word)
			}
		}
	}
	return trait
}
