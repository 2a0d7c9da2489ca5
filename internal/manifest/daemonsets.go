package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	kjson "sigs.k8s.io/json"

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
	source := kured.Source{Kind: o.Kind, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}
	var err error
	switch {
	case strings.EqualFold(o.Kind, "DaemonSet"):
		return decodeInto(set, o, &d.Items, func(ds *appsv1.DaemonSet) error { return checkKured(o, ds) })
	case o.Kind == "ConfigMap":
		err = decodeInto(set, o, new([]corev1.ConfigMap), func(c *corev1.ConfigMap) error {
			d.Sources[source] = c.Data
			return nil
		})
	case o.Kind == "Secret":
		err = decodeInto(set, o, new([]corev1.Secret), func(s *corev1.Secret) error {
			d.Sources[source] = map[string]string{}
			for key, value := range s.Data {
				d.Sources[source][key] = string(value)
			}
			maps.Copy(d.Sources[source], s.StringData)
			return nil
		})
	}
	// It may be encrypted, and have nothing to do with kured. If it has, it is missed later.
	if err != nil {
		set.warn(o, "skipped: %v", err)
	}
	return nil
}

// holdsSettings reports whether a field's path ends in, or goes through, something like one that restricts kured.
func holdsSettings(path string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(path), "."), func(step string) bool {
		step, _, _ = strings.Cut(step, "[")
		return slices.ContainsFunc([]string{"args", "command", "env", "envfrom", "value", "valuefrom", "nodeselector", "affinity"},
			func(field string) bool { return resembles(step, field) })
	})
}

// checkKured refuses a field that is misspelt or out of place, if kured's restrictions would be lost with it.
func checkKured(o object, ds *appsv1.DaemonSet) error {
	if kured.Container(ds) == nil {
		return nil
	}
	unknown, err := unmarshal(o.json, &appsv1.DaemonSet{})
	for _, problem := range unknown {
		if field, is := errors.AsType[kjson.FieldError](problem); is && holdsSettings(field.FieldPath()) {
			return fmt.Errorf("%w: check spelling, letter case and indentation", problem)
		}
	}
	return err
}
