package kured

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	variablePrefix = "KURED_"
	// maxExpandedMiB is for all of a container's references together. Without it, forty variables that each
	// repeat the last one twice would fill the manager's memory.
	maxExpandedMiB = 1
)

// Source names a ConfigMap or a Secret.
type Source struct{ Kind, Namespace, Name string }

// Sources holds the data of those that are at hand.
type Sources map[Source]map[string]string

// find takes a missing namespace to be the other's, since charts and bases often leave it to whoever installs them.
func (s Sources) find(wanted Source) (data map[string]string, atHand bool) {
	if data, atHand = s[wanted]; atHand {
		return data, true
	}
	var alike []Source
	for source := range s {
		if source.Kind == wanted.Kind && source.Name == wanted.Name && (source.Namespace == "" || wanted.Namespace == "") {
			alike = append(alike, source)
		}
	}
	if len(alike) != 1 {
		return nil, false
	}
	return s[alike[0]], true
}

// text is a variable or an argument.
type text struct {
	value string
	// missing says what would have to be read to know the value. It is empty if that is known.
	missing string
}

// environment is a container's variables, as far as its spec shows them.
type environment struct {
	variables map[string]text
	// unread are the sources in envFrom that are not at hand, by the prefix of their variables.
	unread map[string]string
	// expandedBytes is how much references have been replaced with so far, and one for each source searched.
	expandedBytes int
}

func variableOf(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func environmentOf(ds *appsv1.DaemonSet, c *corev1.Container, sources Sources) *environment {
	e := &environment{variables: map[string]text{}, unread: map[string]string{}}
	for _, from := range c.EnvFrom {
		source := Source{Namespace: ds.Namespace}
		if ref := from.ConfigMapRef; ref != nil {
			source.Kind, source.Name = "ConfigMap", ref.Name
		} else if ref := from.SecretRef; ref != nil {
			source.Kind, source.Name = "Secret", ref.Name
		}
		e.addAll(from.Prefix, source, sources)
	}
	for _, v := range c.Env {
		if v.ValueFrom == nil {
			e.variables[v.Name] = e.expand(v.Value)
		} else if value, set := valueFrom(ds, v.ValueFrom, sources); set {
			e.variables[v.Name] = value
		}
	}
	return e
}

func (e *environment) addAll(prefix string, source Source, sources Sources) {
	data, atHand := sources.find(source)
	for key, value := range data {
		e.variables[prefix+key] = text{value: value}
	}
	if atHand {
		return
	}
	e.unread[prefix] = source.Kind + " " + source.Name
	for name := range e.variables {
		if strings.HasPrefix(name, prefix) {
			e.variables[name] = text{missing: e.unread[prefix]}
		}
	}
}

func valueFrom(ds *appsv1.DaemonSet, from *corev1.EnvVarSource, sources Sources) (value text, set bool) {
	key := func(kind, name, key string, optional *bool) (text, bool) {
		data, atHand := sources.find(Source{kind, ds.Namespace, name})
		if value, found := data[key]; found || (atHand && optional != nil && *optional) {
			return text{value: value}, found
		}
		return text{missing: "the key " + key + " of " + kind + " " + name}, true
	}
	switch {
	case from.ConfigMapKeyRef != nil:
		return key("ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key, from.ConfigMapKeyRef.Optional)
	case from.SecretKeyRef != nil:
		return key("Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Key, from.SecretKeyRef.Optional)
	case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" && ds.Namespace != "":
		return text{value: ds.Namespace}, true
	}
	return text{missing: "the running pod"}, true
}

// lookup reports a variable as set if it may be.
func (e *environment) lookup(name string) (value text, set bool) {
	if value, set = e.variables[name]; set {
		return value, true
	}
	var candidates []string
	for prefix, source := range e.unread {
		if strings.HasPrefix(name, prefix) {
			candidates = append(candidates, source)
		}
	}
	slices.Sort(candidates)
	return text{missing: strings.Join(candidates, " or ")}, len(candidates) > 0
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

func (e *environment) overflows() bool {
	return e.expandedBytes > maxExpandedMiB<<20
}

// expand does as the kubelet does: $$ is a dollar sign, and a $(NAME) that is not set stays as it is.
func (e *environment) expand(written string) text {
	var expanded text
	// After the last bracket, each "$(" would have the pattern search to the end in vain.
	closed := strings.LastIndexByte(written, ')') + 1
	expanded.value = reference.ReplaceAllStringFunc(written[:closed], func(match string) string {
		if match == "$$" {
			return "$"
		}
		if e.overflows() {
			return match
		}
		variable, set := e.lookup(match[len("$(") : len(match)-len(")")])
		e.expandedBytes += len(variable.value) + len(variable.missing) + len(e.unread)
		if set && variable.missing == "" {
			return variable.value
		}
		if set {
			expanded.missing = variable.missing
		}
		return match
	}) + strings.ReplaceAll(written[closed:], "$$", "$")
	return expanded
}
