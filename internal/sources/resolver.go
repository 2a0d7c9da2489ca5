// Package sources reads the Secrets and ConfigMaps that our kinds refer to, and has those of HostProfiles moved with them.
//
// It watches only their metadata, so the manager holds the content of no others.
package sources

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
)

// Resolver fills profiles from their sources. It is safe for concurrent use.
type Resolver struct {
	// Cached is asked only for metadata, and Live for content.
	Cached, Live client.Reader

	mutex sync.Mutex
	known map[place]content
}

type place struct {
	namespace string
	profile.Source
}

type content struct {
	// versions are the one that the cache showed and the one that was read, which may be ahead of it.
	versions []string
	values   map[string][]byte
}

// Resolve makes no API call while no source has changed. A missing one is the result's Problem, not an error.
func (r *Resolver) Resolve(ctx context.Context, source *rebootv1.HostProfile) (*profile.Resolved, error) {
	compiled, errs := profile.Compile(source)
	if len(errs) > 0 {
		return compiled.Resolve(nil), nil
	}
	contents, err := gather(compiled, func(s profile.Source) (map[string][]byte, error) { return r.values(ctx, place{source.Namespace, s}) })
	if err != nil {
		return nil, err
	}
	return compiled.Resolve(contents), nil
}

// Read gets a profile's sources with no cache.
func Read(ctx context.Context, live client.Reader, p *profile.Profile) (profile.Contents, error) {
	return gather(p, func(s profile.Source) (map[string][]byte, error) {
		values, _, err := read(ctx, live, place{p.Namespace, s})
		return values, err
	})
}

// Retain forgets the content of all of a namespace's sources but these.
func (r *Resolver) Retain(namespace string, used []profile.Source) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.known, func(at place, _ content) bool { return at.namespace == namespace && !slices.Contains(used, at.Source) })
}

// gather reads each source once, so that two keys of one are never from different versions.
func gather(p *profile.Profile, get func(profile.Source) (map[string][]byte, error)) (profile.Contents, error) {
	contents := profile.Contents{}
	for _, reference := range p.References() {
		if _, done := contents[reference.Source]; done {
			continue
		}
		if values, err := get(reference.Source); err == nil {
			contents[reference.Source] = values
		} else if !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading %s %s for HostProfile %s: %w", reference.Kind, reference.Name, p.Name, err)
		}
	}
	return contents, nil
}

func (r *Resolver) values(ctx context.Context, at place) (map[string][]byte, error) {
	watched := Metadata(at.Kind)
	if err := r.Cached.Get(ctx, client.ObjectKey{Namespace: at.namespace, Name: at.Name}, watched); err != nil {
		return nil, err
	}
	r.mutex.Lock()
	known := r.known[at]
	r.mutex.Unlock()
	if slices.Contains(known.versions, watched.ResourceVersion) {
		return known.values, nil
	}

	values, version, err := read(ctx, r.Live, at)
	if err != nil {
		return nil, err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.known == nil {
		r.known = map[place]content{}
	}
	r.known[at] = content{versions: []string{watched.ResourceVersion, version}, values: values}
	return values, nil
}

func read(ctx context.Context, live client.Reader, at place) (values map[string][]byte, version string, err error) {
	key := client.ObjectKey{Namespace: at.namespace, Name: at.Name}
	if at.Kind == profile.Secret {
		var secret corev1.Secret
		err = live.Get(ctx, key, &secret)
		return secret.Data, secret.ResourceVersion, err
	}
	var configMap corev1.ConfigMap
	err = live.Get(ctx, key, &configMap)
	values = map[string][]byte{}
	maps.Copy(values, configMap.BinaryData)
	for key, text := range configMap.Data {
		values[key] = []byte(text)
	}
	return values, configMap.ResourceVersion, err
}
