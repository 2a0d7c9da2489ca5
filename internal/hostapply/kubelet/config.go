// Package kubelet works out a kubelet's configuration file, its command and its health endpoint from plain text.
package kubelet

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Config is a KubeletConfiguration, or a part of one. It is kept as a YAML tree, so that comments and the node's own
// spelling of values stay.
type Config struct {
	document *yaml.Node
	json     bool
}

// Parse reads YAML or JSON. Its errors quote nothing of the content.
func Parse(content []byte) (Config, error) {
	c := Config{document: &yaml.Node{}, json: json.Valid(content)}
	if c.json {
		// JSON allows escapes and white space that YAML does not.
		var value any
		decoder := json.NewDecoder(bytes.NewReader(content))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // It is valid, and so what comes of it marshals.
		content, _ = json.Marshal(value)
	}
	if yaml.Unmarshal(content, c.document) != nil || len(c.document.Content) == 0 || !isMap(c.root()) {
		return Config{}, errors.New("it is not a YAML or JSON object")
	}
	if hasAlias(c.document) {
		return Config{}, errors.New("it has YAML aliases; write their values out")
	}
	return c, nil
}

func (c Config) root() *yaml.Node { return c.document.Content[0] }

// Bytes writes it in the format that it was read from.
func (c Config) Bytes() ([]byte, error) {
	if c.json {
		content, err := json.MarshalIndent(valueOf(c.root()), "", "  ")
		return append(content, '\n'), err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(c.document), encoder.Close())
	return out.Bytes(), err
}

// Merge lays a fragment over it: maps key by key, and all else whole. A null removes its key.
func (c Config) Merge(fragment Config) { merge(c.root(), fragment.root()) }

func merge(into, fragment *yaml.Node) {
	for pair := range slices.Chunk(fragment.Content, 2) {
		key, value := pair[0].Value, pair[1]
		if !isMap(value) {
			set(into, key, value)
			continue
		}
		if !isMap(get(into, key)) {
			set(into, key, &yaml.Node{Kind: yaml.MappingNode})
		}
		merge(get(into, key), value)
	}
}

// Unmerge takes a fragment out of a file that someone else has edited since. Each value that is still the fragment's
// becomes the original's again, and all else stays. It reports whether that changed anything.
func (c Config) Unmerge(fragment, original Config) bool {
	before := valueOf(c.root())
	unmerge(c.root(), fragment.root(), original.root())
	return !reflect.DeepEqual(before, valueOf(c.root()))
}

func unmerge(from, fragment, original *yaml.Node) {
	for pair := range slices.Chunk(fragment.Content, 2) {
		key, ours := pair[0].Value, pair[1]
		switch now, was := get(from, key), get(original, key); {
		case isMap(ours) && isMap(now):
			if unmerge(now, ours, was); len(now.Content) == 0 && !isMap(was) {
				set(from, key, was)
			}
		case equal(now, ours):
			set(from, key, was)
		}
	}
}

// Holds reports whether it has every value of a fragment.
func (c Config) Holds(fragment Config) bool { return differs(c.root(), fragment.root(), true) == "" }

// Overrides names a field to which it gives another value than a fragment does, or gives "".
func (c Config) Overrides(fragment Config) string { return differs(c.root(), fragment.root(), false) }

func differs(node, fragment *yaml.Node, absentToo bool) string {
	for pair := range slices.Chunk(fragment.Content, 2) {
		key, ours := pair[0].Value, pair[1]
		switch theirs := get(node, key); {
		case theirs == nil && !absentToo:
		case isMap(ours):
			if field := differs(theirs, ours, absentToo); field != "" {
				return key + "." + field
			}
		case !equal(theirs, ours):
			return key
		}
	}
	return ""
}

func isMap(node *yaml.Node) bool { return node != nil && node.Kind == yaml.MappingNode }

func hasAlias(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, hasAlias)
}

func index(node *yaml.Node, key string) int {
	// Of two equal keys, the kubelet takes the last.
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		if node.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func get(node *yaml.Node, key string) *yaml.Node {
	if !isMap(node) {
		return nil
	}
	if i := index(node, key); i >= 0 {
		return node.Content[i+1]
	}
	return nil
}

// plainKey leaves out short words such as "off" and "false", which the kubelet's YAML takes for booleans.
var plainKey = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9.]{5,}$`)

func set(node *yaml.Node, key string, value *yaml.Node) {
	switch i, remove := index(node, key), value == nil || value.Tag == "!!null"; {
	case remove && i >= 0:
		node.Content = slices.Delete(node.Content, i, i+2)
	case remove:
	case i >= 0:
		node.Content[i+1] = value
	case plainKey.MatchString(key):
		node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	default:
		node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key, Style: yaml.DoubleQuotedStyle}, value)
	}
}

func equal(a, b *yaml.Node) bool { return reflect.DeepEqual(valueOf(a), valueOf(b)) }

func valueOf(node *yaml.Node) (value any) {
	if node != nil && node.Decode(&value) != nil {
		return node
	}
	return value
}
