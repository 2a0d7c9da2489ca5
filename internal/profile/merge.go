package profile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	// MaxContentBytes leaves an order, in which content grows by a third, within a Secret's 1 MiB.
	MaxContentBytes = 512 << 10
	// MaxManifestBytes leaves two manifests, and lists of their keys, well within the 256 KiB of a Machine's annotations.
	MaxManifestBytes = 48 << 10
)

// Desired is what a Machine is to have. It shares memory with its profiles, and must not be changed.
type Desired struct {
	Manifest stored.Manifest
	Bundle   hostspec.Bundle
}

// Merge adds up the profiles that select a Machine, in any order, or says why they do not add up.
func Merge(selected []*Resolved) (Desired, stored.Cause) {
	if len(selected) == 0 {
		return Desired{}, stored.Cause{}
	}
	selected = slices.SortedFunc(slices.Values(selected), func(a, b *Resolved) int { return strings.Compare(a.Name, b.Name) })
	for _, r := range selected {
		if r.Problem != "" {
			return Desired{}, stored.Cause{Reason: rebootv1.InvalidProfileReason, Message: "HostProfile " + r.Name + " cannot be used: " + r.Problem}
		}
	}
	size, names := 0, make([]string, len(selected))
	for i, r := range selected {
		for _, earlier := range selected[:i] {
			if conflict, found := earlier.ConflictWith(r.Profile); found {
				return Desired{}, stored.Cause{Reason: rebootv1.ProfileConflictReason, Message: conflict.String()}
			}
		}
		size, names[i] = size+r.size, r.Name
	}
	manifest := manifestOf(selected)
	if excess := excess(size, manifest); excess != "" {
		return Desired{}, stored.Cause{Reason: rebootv1.ProfileConflictReason, Message: "The sum of HostProfiles " + prose.Names(names) + " " + excess}
	}
	return Desired{Manifest: manifest, Bundle: bundleOf(selected, manifest)}, stored.Cause{}
}

func manifestOf(selected []*Resolved) stored.Manifest {
	m := stored.Manifest{Revisions: map[string]string{}, Items: map[string]stored.Item{}}
	for _, r := range selected {
		m.Revisions[r.Name] = r.Revision
		maps.Copy(m.Items, r.items)
	}
	if len(m.Items) == 0 {
		// As it is read back from a Machine.
		m.Items = nil
	}
	m.Checksum, m.Host = manifestChecksum(m.Revisions), hostChecksum(m.Items)
	return m
}

func bundleOf(selected []*Resolved, manifest stored.Manifest) hostspec.Bundle {
	byName := make(map[string]*Resolved, len(selected))
	for _, r := range selected {
		byName[r.Name] = r
	}
	bundle := hostspec.Bundle{Checksum: manifest.Host}
	var settings []setting
	for _, key := range sortedKeys(manifest.Items) {
		r := byName[manifest.Items[key].Profile]
		switch c := r.claims[key]; {
		case c.file != nil:
			bundle.Files = append(bundle.Files, r.files[key])
		case c.unit != nil:
			bundle.Units = append(bundle.Units, *c.unit)
		case c.setting != nil:
			settings = append(settings, *c.setting)
		case strings.HasPrefix(key, hostspec.ArgKey):
			bundle.KubeletArgs = append(bundle.KubeletArgs, c.text)
		}
	}
	bundle.KubeletConfig = configOf(settings)
	return bundle
}

// excess says which limit is passed, if one is.
func excess(contentBytes int, manifest stored.Manifest) string {
	if contentBytes > MaxContentBytes {
		return fmt.Sprintf("holds more than the %d KiB of content that a Machine can get: take large files from an image", MaxContentBytes>>10)
	}
	if encoded, _ := json.Marshal(manifest); len(encoded) > MaxManifestBytes { // Strings always marshal.
		return fmt.Sprintf("sets too many things for the %d KiB in which a Machine lists them: join files, or shorten paths and profile names", MaxManifestBytes>>10)
	}
	return ""
}

// encodedSize is the length of a text within JSON.
func encodedSize(text string) int {
	encoded, _ := json.Marshal(text) // Strings always marshal.
	return len(encoded) - len(`""`)
}
