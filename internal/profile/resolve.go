package profile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Kind is that of a source.
type Kind string

// The kinds that hold content.
const (
	Secret    Kind = "Secret"
	ConfigMap Kind = "ConfigMap"
)

// Source is a Secret or a ConfigMap in the profile's namespace.
type Source struct {
	Kind Kind
	Name string
}

// Reference is one value of a source, and the field that asks for it.
type Reference struct {
	Source
	Key string
	At  *field.Path
}

// Contents holds the values of the sources that exist, by their keys.
type Contents map[Source]map[string][]byte

// Missing says why the value cannot be read, and is empty if it can.
func (r Reference) Missing(contents Contents) string {
	values, exists := contents[r.Source]
	if !exists {
		return fmt.Sprintf("%s: %s %s does not exist: create it in the profile's namespace", r.At, r.Kind, r.Name)
	}
	if _, found := values[r.Key]; !found {
		return fmt.Sprintf("%s: %s %s has no key %s: add it, or give a key that it has", r.At, r.Kind, r.Name, r.Key)
	}
	return ""
}

// References lists what the profile reads, in the order of its files' paths.
func (p *Profile) References() []Reference {
	var references []Reference
	for _, key := range sortedKeys(p.claims) {
		if from := p.claims[key].from; from != nil {
			references = append(references, *from)
		}
	}
	return references
}

// SourcesOf lists what a profile refers to, valid or not. It is cheap enough to call at each change of any Secret.
func SourcesOf(p *rebootv1.HostProfile) []Source {
	var sources []Source
	for _, file := range p.Spec.Files {
		if from := file.ContentFrom; from != nil && from.Secret != nil {
			sources = append(sources, sourceOf(Secret, *from.Secret))
		} else if from != nil && from.ConfigMap != nil {
			sources = append(sources, sourceOf(ConfigMap, *from.ConfigMap))
		}
	}
	return sources
}

func sourceOf(kind Kind, reference rebootv1.KeyReference) Source {
	return Source{Kind: kind, Name: strings.TrimSpace(reference.Name)}
}

// Resolved is a profile with the content that it refers to. It holds secrets, and must not be logged.
type Resolved struct {
	*Profile
	// Revision stands for all that the profile sets. It is empty if there is a Problem, whose text holds no content.
	Revision, Problem string

	items map[string]stored.Item
	files map[string]hostspec.File
	// size is what the profile adds to an order.
	size int
}

// Resolve fills the profile's files from their sources.
func (p *Profile) Resolve(contents Contents) *Resolved {
	if len(p.Errors) > 0 {
		return &Resolved{Profile: p, Problem: prose.Text(p.Errors.ToAggregate().Error())}
	}
	for _, reference := range p.References() {
		if missing := reference.Missing(contents); missing != "" {
			return &Resolved{Profile: p, Problem: missing}
		}
	}
	r := p.filled(contents)
	if excess := r.excess(); excess != "" {
		return &Resolved{Profile: p, Problem: "with its sources it " + excess}
	}
	return r
}

// filled takes what is missing from contents as empty.
func (p *Profile) filled(contents Contents) *Resolved {
	r := &Resolved{Profile: p, items: map[string]stored.Item{}, files: map[string]hostspec.File{}}
	for key, c := range p.claims {
		item := stored.Item{Profile: p.Name, Restart: slices.Clip(c.restart)}
		if c.action != rebootv1.HostNone {
			item.Action = c.action
		}
		switch {
		case c.file != nil:
			file := *c.file
			if c.from != nil {
				file.Content = contents[c.from.Source][c.from.Key]
			}
			image := cmp.Or(file.Image, &hostspec.ImageFile{})
			r.files[key], item.Value = file, fileDigest(file)
			r.size += len(file.Content) + encodedSize(image.Reference+image.Path)
		case c.unit != nil:
			item.Value = digest(key, fmt.Sprint(c.unit.Enabled))
		case c.setting != nil:
			item.Value = digest(key, string(c.setting.value))
			r.size += len(c.setting.value)
		case strings.HasPrefix(key, hostspec.ArgKey):
			item.Value = digest(key, c.text)
			r.size += encodedSize(c.text)
		default:
			item.Value = c.text
		}
		r.items[key] = item
	}
	r.Revision = revisionOf(r.items)
	return r
}

func (r *Resolved) excess() string {
	return excess(r.size, manifestOf([]*Resolved{r}))
}
