package examples

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Example is a block of YAML in a page, or a sample. docs/lab.md describes the markers that set its fields.
type Example struct {
	Origin, Text string
	// Objects are its documents. They are unstructured since they may be of any kind, or of none.
	Objects []*unstructured.Unstructured
	// PartOf is the kind of which it shows a part.
	PartOf string
	// NotApplied is set if it is for no cluster, or for a kind that the lab lacks.
	NotApplied bool
	// Dump is set if it is cut down from what kubectl prints, so that only our own kinds in it are whole.
	Dump bool
}

var (
	blockMarker  = regexp.MustCompile(`^<!-- *example: *(.*?) *-->$`)
	sampleMarker = regexp.MustCompile(`(?m)^# example: *(.*?)\s*$`)
	manifestLine = regexp.MustCompile(`(?m)^\s*(apiVersion|spec):`)
)

// All returns every example in the pages and under config/samples.
func All(repository fs.FS) ([]Example, error) {
	pages, err := Pages(repository)
	if err != nil {
		return nil, err
	}
	var all []Example
	var errs []error
	add := func(origin, text string, marker []string) {
		example, err := Parse(origin, text, strings.Join(marker[min(1, len(marker)):], ""))
		if errs = append(errs, err); err == nil {
			all = append(all, example)
		}
	}
	for _, page := range pages {
		for _, block := range page.Blocks {
			if block.Language == "yaml" || block.Language == "yml" {
				add(block.Origin, block.Text, blockMarker.FindStringSubmatch(block.Above))
			} else if manifestLine.MatchString(block.Text) {
				errs = append(errs, fmt.Errorf("%s: put the manifest in a yaml block of its own, so that it is tested", block.Origin))
			}
		}
	}
	samples, err := filesUnder(repository, "config/samples", ".yaml", ".yml", ".json")
	errs = append(errs, err)
	for _, name := range samples {
		data, err := fs.ReadFile(repository, name)
		if err != nil {
			return nil, err
		}
		add(name, string(data), sampleMarker.FindStringSubmatch(string(data)))
	}
	return all, errors.Join(errs...)
}

// Parse reads one example. The marker is the text after "example:", or empty.
func Parse(origin, text, marker string) (Example, error) {
	e := Example{Origin: origin, Text: text}
	switch kind, isPart := strings.CutPrefix(marker, "part of "); {
	case isPart:
		e.PartOf = kind
	case strings.HasPrefix(marker, "not applied: "):
		e.NotApplied = true
	case marker == "dump":
		e.Dump = true
	case marker != "":
		return e, fmt.Errorf(`%s: the marker %q is none of "part of KIND", "not applied: WHY" and "dump"`, origin, marker)
	}
	if err := e.decode(); err != nil {
		return e, fmt.Errorf("%s: %w", origin, err)
	}
	for _, o := range e.Objects {
		// The lab can tell whether it lacks a kind only if that is shown.
		if e.PartOf != "" || e.NotApplied && o.Object["spec"] == nil {
			continue
		}
		if len(o.Object) == 1 && o.Object["spec"] != nil {
			o.SetGroupVersionKind(rebootv1.GroupVersion.WithKind("RebootPolicy"))
			o.SetName("example")
		}
		if o.GetKind() == "" || o.GetAPIVersion() == "" {
			return e, fmt.Errorf("%s: it is neither a whole object nor a policy's spec: complete it, or mark it as docs/lab.md says", origin)
		}
	}
	return e, nil
}

func (e *Example) decode() error {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(e.Text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		encoded, err := yaml.YAMLToJSONStrict(document)
		if err != nil {
			return err
		}
		// Another program's settings may be a list.
		if e.NotApplied && encoded[0] == '[' {
			continue
		}
		o := &unstructured.Unstructured{}
		if err := utilyaml.Unmarshal(encoded, &o.Object); err != nil {
			return err
		}
		if o.Object != nil {
			e.Objects = append(e.Objects, o)
		}
	}
}
