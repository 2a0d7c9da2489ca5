package manifest

import (
	"fmt"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
)

// DaemonSets are those of a workload cluster, with the data that their variables may come from.
type DaemonSets struct {
	Items    []appsv1.DaemonSet
	Sources  kured.Sources
	Warnings []string
}

// ReadDaemonSets passes over all other kinds. Of two objects with one name, the later counts.
func ReadDaemonSets(files ...File) (DaemonSets, error) {
	var objects []object
	for _, file := range files {
		found, err := objectsOf(file)
		if err != nil {
			return DaemonSets{}, err
		}
		objects = append(objects, found...)
	}
	set, read := &Set{}, DaemonSets{Sources: kured.Sources{}}
	for _, o := range set.latest(objects) {
		if err := read.add(set, o); err != nil {
			return DaemonSets{}, fmt.Errorf("%s: %w", o, err)
		}
	}
	read.Warnings = set.Warnings
	return read, nil
}

func (d *DaemonSets) add(set *Set, o object) error {
	source := func(kind string) kured.Source {
		return kured.Source{Kind: kind, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}
	}
	switch {
	case strings.EqualFold(o.Kind, "DaemonSet"):
		return decodeInto(set, o, &d.Items, nil)
	case strings.EqualFold(o.Kind, "ConfigMap"):
		return decodeInto(set, o, new([]corev1.ConfigMap), func(c *corev1.ConfigMap) error {
			d.Sources[source("ConfigMap")] = c.Data
			return nil
		})
	case strings.EqualFold(o.Kind, "Secret"):
		return decodeInto(set, o, new([]corev1.Secret), func(s *corev1.Secret) error {
			data := map[string]string{}
			for key, value := range s.Data {
				data[key] = string(value)
			}
			maps.Copy(data, s.StringData)
			d.Sources[source("Secret")] = data
			return nil
		})
	}
	return nil
}
