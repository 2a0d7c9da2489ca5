package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
)

func (s *Set) add(o object) error {
	switch o.kind {
	case clusterKind:
		return decodeInto(s, o, &s.Clusters, nil)
	case machineKind:
		return decodeInto(s, o, &s.Machines, checkMachine)
	case deploymentKind:
		return decodeInto(s, o, &s.MachineDeployments, nil)
	case poolKind:
		return decodeInto(s, o, &s.MachinePools, nil)
	case nodeKind:
		return decodeInto(s, o, &s.Nodes, nil)
	case policyKind:
		return decodeInto(s, o, &s.Policies, checkPolicy)
	case rebootKind:
		return decodeInto(s, o, &s.Reboots, checkReboot)
	case passKind:
		return decodeInto(s, o, &s.Passes, checkPass)
	case profileKind:
		return decodeInto(s, o, &s.Profiles, func(p *rebootv1.HostProfile) error { return s.checkProfile(o, p) })
	case podKind:
		return decodeInto(s, o, &s.workloadsOf(o).Pods, nil)
	case budgetKind:
		return s.addBudget(o)
	// These two are only checked. What bears on a plan is the MachineReboot that a remediation makes.
	case remedyKind:
		return decodeInto(s, o, new([]rebootv1.RebootRemediation), nil)
	case templateKind:
		return decodeInto(s, o, new([]rebootv1.RebootRemediationTemplate), nil)
	}
	s.addOther(o)
	return nil
}

// decodeInto appends an object to list. An unknown field is an error in our own kinds, but a
// warning in others, where it may come from a newer release.
func decodeInto[T any, P interface {
	*T
	metav1.Object
}](s *Set, o object, list *[]T, check func(P) error) error {
	value := P(new(T))
	unknown, err := unmarshal(o.json, (*T)(value))
	if err != nil {
		return explainDecoding(err)
	}
	if len(unknown) > 0 && o.kind.Group == rebootv1.Group {
		return fmt.Errorf("%s: check spelling, letter case and indentation against `kubectl explain %s --recursive`",
			joinErrors(unknown), strings.ToLower(o.kind.Kind))
	}
	if len(unknown) > 0 {
		s.warn(o, "ignoring %s", joinErrors(unknown))
	}
	if err := s.settleMetadata(o, value); err != nil {
		return err
	}
	if check != nil {
		if err := check(value); err != nil {
			return err
		}
	}
	*list = append(*list, *value)
	return nil
}

// unmarshal decodes strictly, but takes a time in any spelling that an annotation may have.
func unmarshal[T any](source []byte, into *T) (unknown []error, err error) {
	for {
		var value T
		unknown, err = kjson.UnmarshalStrict(source, &value)
		var badTime *time.ParseError
		if !errors.As(err, &badTime) {
			*into = value
			return unknown, err
		}
		t, parseErr := instant.Parse(badTime.Value)
		if parseErr != nil {
			return nil, fmt.Errorf("%s: %w", keyOf(badTime.Value, source), parseErr)
		}
		mended := bytes.ReplaceAll(source, strconv.AppendQuote(nil, badTime.Value), strconv.AppendQuote(nil, t.Format(time.RFC3339Nano)))
		if bytes.Equal(mended, source) {
			return nil, err
		}
		source = mended
	}
}

func (s *Set) settleMetadata(o object, meta metav1.Object) error {
	if meta.GetName() == "" {
		if meta.GetGenerateName() == "" {
			return errors.New("metadata.name is missing")
		}
		// As the API server would, but the same in every run.
		meta.SetName(fmt.Sprintf("%s%d", meta.GetGenerateName(), s.generatedNames))
		s.generatedNames++
	}
	meta.SetNamespace(o.Metadata.Namespace)
	s.warnOfStrayKeys(o, meta)
	return nil
}

func (s *Set) addOther(o object) {
	if strings.EqualFold(o.GroupVersionKind().Group, rebootv1.Group) || o.Kind == policyKind.Kind || o.Kind == rebootKind.Kind || o.Kind == passKind.Kind {
		s.warn(o, "skipped: %s has only RebootPolicy, MachineReboot, RollingReboot, HostProfile, RebootRemediation and RebootRemediationTemplate", rebootv1.GroupVersion)
		return
	}
	var other metav1.PartialObjectMetadata
	if err := kjson.UnmarshalCaseSensitivePreserveInts(o.json, &other); err != nil {
		s.warn(o, "skipped: %v", explainDecoding(err))
		return
	}
	other.TypeMeta, other.Namespace = o.TypeMeta, o.Metadata.Namespace
	s.warnOfStrayKeys(o, &other)
	s.Others = append(s.Others, Other{other, replicasOf(o)})
}

func replicasOf(o object) *int32 {
	var scaled struct {
		Spec struct {
			Replicas *int32 `json:"replicas"`
		} `json:"spec"`
	}
	if kjson.UnmarshalCaseSensitivePreserveInts(o.json, &scaled) != nil {
		return nil
	}
	return scaled.Spec.Replicas
}

func joinErrors(errs []error) string {
	texts := make([]string, len(errs))
	for i, err := range errs {
		texts[i] = err.Error()
	}
	return strings.Join(texts, ", ")
}

// The decoder's error type is internal to it, which leaves its text.
var typeMismatch = regexp.MustCompile(`^json: cannot unmarshal (.+?) into Go (?:struct field \w*\.(\S+)|value) of type (\S+)$`)

// explainDecoding puts an error in the terms of the file, not of Go.
func explainDecoding(err error) error {
	parts := typeMismatch.FindStringSubmatch(err.Error())
	if parts == nil {
		return err
	}
	got := strings.NewReplacer("array", "list", "object", "mapping", "bool", "boolean").Replace(parts[1])
	return fmt.Errorf("%s must be %s, not the %s given", cmp.Or(parts[2], "a field"), describeType(parts[3]), got)
}

func describeType(goType string) string {
	switch {
	case goType == "bool":
		return "true or false, with no quotes"
	case strings.HasPrefix(goType, "int"):
		return "a whole number, with no quotes"
	case strings.HasPrefix(goType, "[]"):
		return "a list, in [ ] or with a dash before each item"
	case goType == "string", strings.HasSuffix(goType, "ConditionStatus"):
		return "text in quotes"
	case strings.HasPrefix(goType, "map["):
		return "a mapping"
	}
	return "a " + goType[strings.LastIndex(goType, ".")+1:]
}

// keyOf finds the field that holds a text, which the error for a bad time does not name.
func keyOf(text string, source []byte) string {
	if found := regexp.MustCompile(`"(\w+)"\s*:\s*` + regexp.QuoteMeta(strconv.Quote(text))).FindSubmatch(source); found != nil {
		return string(found[1])
	}
	return "a field"
}
