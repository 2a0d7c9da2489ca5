package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// document is one top-level value of a file, as JSON, and the line on which it starts.
type document struct {
	json []byte
	line int
}

// codeFence comes along when an example is copied out of Markdown.
var codeFence = regexp.MustCompile("(?m)^```\\w*")

// documents splits a file of YAML documents, or of one JSON value after another.
func documents(data []byte) ([]document, error) {
	data, err := toUTF8(data)
	if err != nil {
		return nil, err
	}
	data = codeFence.ReplaceAll(data, nil)
	if start := bytes.TrimSpace(data); len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return yamlDocuments(data)
	}
	docs, jsonErr := jsonDocuments(data)
	if jsonErr == nil {
		return docs, nil
	}
	// YAML in flow style, and JSON with --- between its values, begin the same way.
	if docs, err = yamlDocuments(data); err != nil {
		return nil, jsonErr
	}
	return docs, nil
}

// toUTF8 undoes what Windows does to a file: PowerShell's > writes UTF-16, and older editors
// write Windows-1252. Names and keys are ASCII, so a wrong guess can only garble free text.
func toUTF8(data []byte) ([]byte, error) {
	var err error
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), len(data) > 1 && data[0] != 0 && data[1] == 0:
		data, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), len(data) > 1 && data[0] == 0 && data[1] != 0:
		data, err = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case !utf8.Valid(data):
		data, err = charmap.Windows1252.NewDecoder().Bytes(data)
	}
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not text in UTF-8 or UTF-16: " + wanted)
	}
	// Files joined with cat each bring their own byte-order mark.
	return bytes.ReplaceAll(data, []byte("\ufeff"), nil), nil
}

func jsonDocuments(data []byte) ([]document, error) {
	var docs []document
	decoder := json.NewDecoder(bytes.NewReader(data))
	line, counted := 1, int64(0)
	lineAt := func(offset int64) int {
		offset = min(max(offset, counted), int64(len(data)))
		line, counted = line+bytes.Count(data[counted:offset], []byte("\n")), offset
		return line
	}
	for {
		var value json.RawMessage
		var syntax *json.SyntaxError
		switch err := decoder.Decode(&value); {
		case err == nil:
			docs = append(docs, document{value, lineAt(decoder.InputOffset() - int64(len(value)))})
		case errors.Is(err, io.EOF):
			return docs, nil
		case errors.As(err, &syntax):
			return nil, fmt.Errorf("line %d: not valid JSON: %w%s", lineAt(syntax.Offset), err, likelyCause(data))
		default:
			return nil, fmt.Errorf("the JSON is cut short: %w", err)
		}
	}
}

func yamlDocuments(data []byte) ([]document, error) {
	var docs []document
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, explainYAML(err, data)
		}
		retag(&root, false)
		var value any
		if err := root.Decode(&value); err != nil {
			return nil, explainYAML(err, data)
		}
		line := root.Content[0].Line
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("the document at line %d is not a Kubernetes object (is it a template?): %w", line, err)
		}
		docs = append(docs, document{encoded, line})
	}
}

func explainYAML(err error, data []byte) error {
	var several *yaml.TypeError
	if errors.As(err, &several) {
		return fmt.Errorf("%s: give each key once, and put a line of --- between documents", several.Errors[0])
	}
	return fmt.Errorf("not valid YAML: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), likelyCause(data))
}

var (
	slashComment = regexp.MustCompile(`(?m)^\s*//`)
	tabIndent    = regexp.MustCompile(`(?m)^ *\t\s*[\w-]`)
)

// likelyCause names what a parser's own message leaves a person to hunt for.
func likelyCause(data []byte) string {
	switch {
	case bytes.ContainsRune(data, '\u00a0'):
		return " (the file has no-break spaces, as text copied from a web page does: make them plain spaces)"
	case slashComment.Match(data):
		return " (remove the // comments)"
	case tabIndent.Match(data):
		return " (indent with spaces, not tabs)"
	}
	return ""
}

// textMaps are the fields whose values are always strings, however they look.
var textMaps = []string{"annotations", "labels", "matchLabels", "values"}

// kubectl reads YAML 1.1, which has these booleans too.
var oldBooleans = map[string]bool{"y": true, "yes": true, "on": true, "n": false, "no": false, "off": false}

// retag settles what unquoted scalars mean. Where only text makes sense (a key, a label, a
// condition's status) they stay as written. So does a time, to which YAML would lend a zone.
func retag(node *yaml.Node, isText bool) {
	if node.Kind == yaml.ScalarNode && node.Style == 0 && node.Tag != "!!null" && node.Tag != "!!merge" {
		if isText || node.Tag == "!!timestamp" {
			node.Tag = "!!str"
		} else if value, ok := oldBooleans[strings.ToLower(node.Value)]; ok {
			node.Tag, node.Value = "!!bool", strconv.FormatBool(value)
		}
	}
	for i, child := range node.Content {
		switch {
		case node.Kind != yaml.MappingNode:
			retag(child, isText)
		case i%2 == 0:
			retag(child, true)
		default:
			key := node.Content[i-1].Value
			retag(child, isText || slices.Contains(textMaps, key) || key == "status" && child.Kind == yaml.ScalarNode)
		}
	}
}
