package profile

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	strictjson "sigs.k8s.io/json"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

const maxErrors = 100

var typeMeta = map[string]string{"apiVersion": kubeletv1.SchemeGroupVersion.String(), "kind": "KubeletConfiguration"}

func (p *Profile) compileConfig(at *field.Path, raw json.RawMessage) {
	if len(raw) > 0 {
		p.compileSetting(at, nil, reflect.TypeFor[kubeletv1.KubeletConfiguration](), raw)
	}
}

// compileSetting walks a value beside its upstream type, and claims each leaf. A list is one leaf.
func (p *Profile) compileSetting(at *field.Path, path []string, kind reflect.Type, raw json.RawMessage) {
	if kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	decodesItself := reflect.PointerTo(kind).Implements(reflect.TypeFor[json.Unmarshaler]())
	if decodesItself || (kind.Kind() != reflect.Struct && kind.Kind() != reflect.Map) {
		value, err := leaf(kind, raw)
		if err != nil {
			p.fail(field.Invalid(at, field.OmitValueType{}, prose.Text(err.Error())))
			return
		}
		c := p.kubeletClaim(at, slices.Contains(drainingFields, path[0]))
		c.setting = &setting{path: path, value: value}
		p.claim(hostspec.ConfigKey+strings.Join(path, "."), c)
		return
	}

	var members map[string]json.RawMessage
	if err := decode(raw, &members); err != nil || members == nil {
		p.fail(field.Invalid(at, field.OmitValueType{}, "must be an object that has each field once"))
		return
	}
	for _, name := range sortedKeys(members) {
		// A configuration has no schema, and so may have any number of wrong fields.
		if len(p.Errors) >= maxErrors {
			return
		}
		if path == nil && p.checkTopField(at.Child(name), name, members[name]) {
			continue
		}
		if member, err := memberType(kind, name); err != nil {
			p.fail(field.Forbidden(at.Child(name), err.Error()))
		} else {
			p.compileSetting(at.Child(name), append(slices.Clone(path), name), member, members[name])
		}
	}
}

// checkTopField is true for a field that sets nothing.
func (p *Profile) checkTopField(at *field.Path, name string, raw json.RawMessage) bool {
	if cure := refusedFields[name]; cure != "" {
		p.fail(field.Forbidden(at, cure))
		return true
	}
	want, isTypeMeta := typeMeta[name]
	if got := ""; isTypeMeta && (json.Unmarshal(raw, &got) != nil || got != want) {
		p.fail(field.Invalid(at, field.OmitValueType{}, "must be "+want+", or be left out"))
	}
	return isTypeMeta
}

func memberType(kind reflect.Type, name string) (reflect.Type, error) {
	if kind.Kind() == reflect.Map {
		if name == "" || !printable(name) || strings.TrimSpace(name) != name {
			return nil, errors.New("a key must not be empty, nor have spaces around it or control characters in it")
		}
		return kind.Elem(), nil
	}
	loose := strings.NewReplacer("-", "", "_", "", " ", "").Replace(name)
	for _, member := range reflect.VisibleFields(kind) {
		switch known, _, _ := strings.Cut(member.Tag.Get("json"), ","); {
		case known == "" || known == "-":
		case known == name:
			return member.Type, nil
		case strings.EqualFold(known, loose):
			return nil, errors.New("unknown field: write " + known)
		}
	}
	return nil, errors.New("unknown field: see KubeletConfiguration in " + typeMeta["apiVersion"] + "; a flag goes in spec.kubelet.extraArgs")
}

// leaf checks a value against its type, and gives it in one spelling. That does not come from the upstream type,
// which may gain fields and would then change every checksum.
func leaf(kind reflect.Type, raw json.RawMessage) (json.RawMessage, error) {
	var plain any
	if err := decode(raw, &plain); err != nil {
		return nil, err
	}
	if holdsNull(plain) {
		return nil, errors.New("must not be or hold null: give a value, or leave the field out to keep the node's own")
	}
	typed := reflect.New(kind).Interface()
	if err := decode(raw, typed); err != nil {
		return nil, fmt.Errorf("must be %s: %w", expected(kind), err)
	}
	if duration, is := typed.(*metav1.Duration); is {
		plain = duration.Duration.String()
	}
	return json.Marshal(plain)
}

func decode(raw json.RawMessage, into any) error {
	strictErrs, err := strictjson.UnmarshalStrict(raw, into)
	return errors.Join(append(strictErrs, err)...)
}

func holdsNull(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, holdsNull)
	case map[string]any:
		return slices.ContainsFunc(sortedKeys(value), func(key string) bool { return holdsNull(value[key]) })
	default:
		return value == nil
	}
}

func expected(kind reflect.Type) string {
	switch {
	case kind == reflect.TypeFor[metav1.Duration]():
		return "a duration with its unit, such as 90s"
	case kind.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case kind.Kind() == reflect.String:
		return "a string, in quotes if it looks like a number"
	case kind.Kind() == reflect.Slice:
		return "a list, as KubeletConfiguration has it"
	case kind.Kind() == reflect.Struct:
		return "as KubeletConfiguration has it"
	default:
		return "a number that fits " + kind.Kind().String() + ", without quotes"
	}
}

// configOf joins settings into one JSON object. Their paths come from one type, so none begins with another.
func configOf(settings []setting) json.RawMessage {
	if len(settings) == 0 {
		return nil
	}
	if len(settings[0].path) == 0 {
		return settings[0].value
	}
	below := map[string][]setting{}
	for _, s := range settings {
		below[s.path[0]] = append(below[s.path[0]], setting{path: s.path[1:], value: s.value})
	}
	members := map[string]json.RawMessage{}
	for name, settings := range below {
		members[name] = configOf(settings)
	}
	object, _ := json.Marshal(members) // Each member is JSON that Marshal wrote.
	return object
}
