package hostapply

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// unitName leaves out templates, such as getty@.service, which systemd cannot be asked about.
var unitName = regexp.MustCompile(`^[\w:.\\-]+(@[\w:.\\@-]+)?\.(` + layout.UnitTypes + `)$`)

// unitOf names the unit whose own file a path is, or gives "".
func unitOf(file string) string {
	if name := path.Base(file); path.Dir(file) == layout.UnitDir && unitName.MatchString(name) {
		return name
	}
	return ""
}

func (p *plan) unit(ctx context.Context, name string) (Unit, error) {
	unit, err := p.host.Unit(ctx, name)
	if err != nil {
		return unit, notApplied(unitFailure("ask for", name, err))
	}
	return unit, nil
}

// planUnits lists the units that change, and last the kubelet, which is checked whatever changes.
func (p *plan) planUnits(ctx context.Context) error {
	names := slices.DeleteFunc(slices.Clone(p.order.Restart), func(name string) bool { return strings.Contains(name, "@.") })
	for _, unit := range p.order.Bundle.Units {
		names = append(names, unit.Name)
	}
	for _, prior := range p.before.Units {
		names = append(names, prior.Name)
	}
	for _, prior := range p.before.Files {
		if name := path.Base(prior.Path); p.removesUnit(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == hostspec.KubeletUnit })
	for _, name := range append(names, hostspec.KubeletUnit) {
		if !unitName.MatchString(name) || layout.ReservedUnit(name) {
			return fmt.Errorf("%q is no unit that a profile may start or stop", name)
		}
		if err := p.planUnit(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) planUnit(ctx context.Context, name string) error {
	now, err := p.unit(ctx, name)
	if err != nil {
		return err
	}
	prior, had := p.before.unit(name)
	c := unitChange{Name: name, Restart: p.restarts(name), WasUp: now.up(), Invocation: now.Invocation}
	// A oneshot that the last bundle ran is run again when its files are put back.
	c.Old = unitState{Enabled: now.UnitFileState == enabled, Active: now.runs() || (prior.Enabled && now.up())}
	c.New = c.Old
	switch wanted, wants := find(p.order.Bundle.Units, func(u hostspec.Unit) bool { return u.Name == name }); {
	case wants:
		if !had {
			prior.Original = c.Old
		}
		p.Next.Units = append(p.Next.Units, unitClaim{Name: name, Enabled: wanted.Enabled, Original: prior.Original})
		if !had || prior.Enabled != wanted.Enabled || c.Restart || p.repairs(hostspec.UnitKey+name) {
			c.New, c.Required = unitState{Enabled: wanted.Enabled, Active: wanted.Enabled}, wanted.Enabled
		}
	case p.removesUnit(name):
		c.New = unitState{}
	// One that has been uninstalled or masked since has no state to go back to.
	case had && now.LoadState != notFound && now.LoadState != masked:
		c.New = prior.Original
	}
	// The links are made from the unit's own file.
	c.Relink = c.Old.Enabled != c.New.Enabled || (c.Required && c.Old.Enabled && p.changes(hostspec.FileKey+path.Join(layout.UnitDir, name)))
	if name == hostspec.KubeletUnit {
		if c.Required = true; !c.New.Active {
			return fmt.Errorf("%s may not be stopped", name)
		}
	} else if c.Old == c.New && (!c.Restart || !c.New.Active) && !c.Required {
		return nil
	}
	p.Units = append(p.Units, c)
	if err := p.checkRelinkable(c); err != nil {
		return err
	}
	return p.checkStartable(c, now)
}

// checkRelinkable refuses an alias or a linked unit. Disabling removes that link, and nothing could be enabled by it again.
func (p *plan) checkRelinkable(c unitChange) error {
	file := path.Join(layout.UnitDir, c.Name)
	if !c.Relink || p.changes(hostspec.FileKey+file) {
		return nil
	}
	now, err := p.disk.Look(file)
	if now.Link != "" && now.Link != "/dev/null" {
		return fmt.Errorf("%s is a link to %s, which disabling would remove for good; use the unit's own name, or give its content", file, now.Link)
	}
	return err
}

func (p *plan) restarts(name string) bool {
	return slices.Contains(p.order.Restart, name) || (name == hostspec.KubeletUnit && (p.changes(hostspec.ConfigKey) || p.changes(hostspec.ArgKey)))
}

// changes reports whether the file of a key is written or removed.
func (p *plan) changes(key string) bool {
	prior, _ := p.before.fileByKey(key)
	next, _ := p.Next.fileByKey(key)
	return slices.ContainsFunc(p.Files, func(c fileChange) bool { return c.Path == prior.Path || c.Path == next.Path })
}

// removesUnit reports whether a unit's only file goes. One that only hid the distribution's leaves a unit behind.
func (p *plan) removesUnit(name string) bool {
	key := hostspec.FileKey + path.Join(layout.UnitDir, name)
	prior, _ := p.before.fileByKey(key)
	_, stays := p.Next.fileByKey(key)
	return prior.NewUnit && !stays && !p.disk.Has("/usr/lib/systemd/system/"+name) && !p.disk.Has("/lib/systemd/system/"+name)
}

func (p *plan) checkStartable(c unitChange, now Unit) error {
	if !c.Required {
		return nil
	}
	template := c.Name
	if prefix, _, instance := strings.Cut(c.Name, "@"); instance {
		template = prefix + "@" + path.Ext(c.Name)
	}
	switch given := slices.ContainsFunc(p.Next.Files, func(f fileClaim) bool {
		return path.Base(f.Path) == c.Name || path.Base(f.Path) == template
	}); {
	case now.LoadState == masked && !given:
		return fmt.Errorf("%s is masked on this host; unmask it, or give its content", c.Name)
	case now.LoadState == notFound && !given:
		return fmt.Errorf("the host has no unit %s; install it first, or give its content", c.Name)
	default:
		return nil
	}
}
