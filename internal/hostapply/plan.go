package hostapply

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// plan works out a transaction. It only reads, so whatever it refuses leaves the host untouched.
type plan struct {
	*run
	transaction
	order hostspec.Order
	// before is what the host has, with originals that are brought up to date.
	before applied
	// sources has the content of what is written or kept, by its digest.
	sources map[string]disk.Source
	// dirs are those that it will create.
	dirs []string
}

func (r *run) plan(ctx context.Context, order hostspec.Order) (*plan, error) {
	bundle := order.Bundle
	p := &plan{run: r, order: order, before: r.journal.Applied, sources: map[string]disk.Source{}}
	p.before.Files = slices.Clone(p.before.Files)
	p.ID, p.CheckSeconds = order.ID, order.CheckSeconds
	p.Next = applied{Checksum: bundle.Checksum, KubeletConfig: bundle.KubeletConfig, KubeletArgs: bundle.KubeletArgs}
	for _, file := range bundle.Files {
		if err := p.planFile(ctx, file); err != nil {
			return nil, err
		}
	}
	return p, forward.steps(
		func() error { return p.planConfig(ctx) },
		func() error { return p.planArgs(ctx) },
		p.planRestores,
		func() error { return p.planUnits(ctx) },
		func() error { return p.planDir(guardLink) },
	)
}

func (p *plan) planFile(ctx context.Context, file hostspec.File) error {
	if !path.IsAbs(file.Path) || path.Clean(file.Path) != file.Path || file.Mode > 0o7777 {
		return fmt.Errorf("the path %q is not absolute and clean, or its mode is none", file.Path)
	}
	claim := fileClaim{Key: hostspec.FileKey + file.Path, Spec: specOf(file)}
	if kept, err := p.keep(claim); kept {
		return err
	}
	var err error
	if claim.Path, err = p.disk.Place(file.Path); err != nil {
		return err
	}
	if why := p.reserved(file.Path, claim.Path); why != "" {
		return fmt.Errorf("%s may not be written: %s", file.Path, why)
	}
	claim.Made.Mode = file.Mode
	if err := forward.steps(
		func() (err error) { claim.Made.UID, err = p.disk.UID(file.User); return err },
		func() (err error) { claim.Made.GID, err = p.disk.GID(file.Group); return err },
		func() (err error) { claim.Made.Digest, err = p.content(file); return err },
	); err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	if name := unitOf(file.Path); name != "" {
		unit, err := p.unit(ctx, name)
		if err != nil {
			return err
		}
		prior, _ := p.before.fileAt(claim.Path)
		claim.NewUnit = prior.NewUnit || unit.LoadState == notFound
	}
	return p.claim(claim)
}

// reserved also sees through links, on either side.
func (p *plan) reserved(file, place string) string {
	if state, err := p.disk.Follow(layout.StateDir); err == nil && strings.HasPrefix(place+"/", state+"/") {
		place = layout.StateDir
	}
	if why := layout.ReservedPath(file); why != "" {
		return why
	}
	return layout.ReservedPath(place)
}

func (p *plan) content(file hostspec.File) (digest string, err error) {
	if file.Image == nil {
		return p.offer(file.Content), nil
	}
	if !slices.Contains(p.order.Fetch, file.Path) {
		return "", verdict{hostspec.Mismatch, fmt.Errorf("the host lacks the file from %s, which the manager had noted", file.Image.Reference)}
	}
	name := p.files(layout.Fetched(file.Path))
	if digest, err = disk.DigestOf(name); err != nil {
		return "", notApplied(fmt.Errorf("cannot read the copy from its image: %w", hostfs.Cause(err)))
	}
	p.sources[digest] = disk.File(name)
	return digest, nil
}

func (p *plan) offer(content []byte) (digest string) {
	digest = disk.Digest(content)
	p.sources[digest] = disk.Bytes(content)
	return digest
}

func specOf[T hostspec.File | []string](spec T) string {
	encoded, _ := json.Marshal(spec) // These always marshal.
	return disk.Digest(encoded)
}

func (p *plan) repairs(key string) bool {
	return slices.ContainsFunc(p.order.Repair, func(repair string) bool { return hostspec.Covers(key, repair) })
}

// keep carries over a file that the bundle has not changed, whatever has become of it, unless it is to be repaired.
func (p *plan) keep(claim fileClaim) (bool, error) {
	prior, _ := p.before.fileByKey(claim.Key)
	if prior.Spec != claim.Spec || p.repairs(claim.Key) {
		return false, nil
	}
	return true, p.add(prior)
}

func (p *plan) add(claim fileClaim) error {
	for _, other := range p.Next.Files {
		if a, b := other.Path+"/", claim.Path+"/"; strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
			return fmt.Errorf("%s and %s both need %s on this host; drop one of them",
				strings.TrimSuffix(other.Key, ":"), strings.TrimSuffix(claim.Key, ":"), min(other.Path, claim.Path))
		}
	}
	p.Next.Files = append(p.Next.Files, claim)
	return nil
}

// claim plans to make a file, and notes what is to be put back one day.
func (p *plan) claim(claim fileClaim) error {
	now, err := p.disk.Look(claim.Path)
	if err != nil {
		return err
	}
	claim.Original = now
	if prior, ok := p.before.fileAt(claim.Path); ok {
		claim.Original = prior.Original
	}
	// The label says what the file is for. Capabilities and access lists were granted for other content.
	if label := now.Attributes[selinuxLabel]; label != nil && claim.Made.Attributes == nil {
		claim.Made.Attributes = map[string][]byte{selinuxLabel: label}
	}
	if err := p.add(claim); err != nil {
		return err
	}
	return p.change(claim.Path, now, claim.Made)
}

func (p *plan) change(file string, from, to disk.Entry) error {
	if from.Digest != "" && p.sources[from.Digest] == nil {
		name, err := p.disk.Name(file)
		if err != nil {
			return err
		}
		// By the time that another file is written from this content, this one may have changed.
		p.sources[from.Digest] = func() (io.ReadCloser, error) {
			if kept, err := p.kept(from.Digest)(); err == nil {
				return kept, nil
			}
			return disk.Open(name)
		}
	}
	if from.Same(to) {
		return nil
	}
	p.Files = append(p.Files, fileChange{Path: file, Old: from, New: to})
	return p.planDir(file)
}

func (p *plan) planDir(file string) error {
	missing, existing, err := p.disk.Missing(path.Dir(file))
	if err != nil {
		return err
	}
	p.dirs = append(p.dirs, missing...)
	return p.disk.Writable(existing)
}

// planRestores puts back what the bundle has dropped.
func (p *plan) planRestores() error {
	for _, prior := range p.before.Files {
		if _, stays := p.Next.fileAt(prior.Path); stays {
			continue
		}
		now, err := p.disk.Look(prior.Path)
		if err != nil {
			return err
		}
		if digest := prior.Original.Digest; digest != "" && digest != now.Digest && p.sources[digest] == nil && !p.disk.Has(path.Join(keptDir, digest)) {
			return fmt.Errorf("the original of %s is gone from %s; put it back at either place", prior.Path, keptDir)
		}
		if err := p.change(prior.Path, now, prior.Original); err != nil {
			return err
		}
	}
	return nil
}

// future gives a small file's content as the transaction will leave it, which is nil if there will be none.
func (p *plan) future(file string) ([]byte, error) {
	place, err := p.disk.Place(file)
	if err != nil {
		return nil, err
	}
	change, changes := find(p.Files, func(c fileChange) bool { return c.Path == place })
	if prior, had := p.before.fileAt(place); had && !changes {
		_, stays := p.Next.fileAt(place)
		change.New, changes = prior.Original, !stays
	}
	switch {
	case changes && change.New.Link == "":
		return p.read(change.New)
	case changes && path.IsAbs(change.New.Link):
		file = change.New.Link
	case changes:
		file = path.Join(path.Dir(place), change.New.Link)
	}
	// A link to /dev/null masks a unit's file.
	if target, _ := p.disk.Follow(file); target == "/dev/null" {
		return nil, nil
	}
	content, err := p.disk.Read(file)
	if hostfs.Absent(err) {
		return nil, nil
	}
	return content, err
}

func (p *plan) read(e disk.Entry) ([]byte, error) {
	if e.Digest == "" {
		return nil, nil
	}
	content, err := p.source(p.sources, e.Digest)()
	if err != nil {
		return nil, fmt.Errorf("cannot read an original in %s: %w", keptDir, hostfs.Cause(err))
	}
	defer func() { _ = content.Close() }()
	return io.ReadAll(content)
}
