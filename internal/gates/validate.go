package gates

import (
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// URLsForbidden says why a url is refused under ForbidURLs, and what to do.
const URLsForbidden = "the manager runs with --forbid-prometheus-urls: give service in place of url"

var (
	// routePrefix has no escapes, and no segment that starts with a dot, so it stays below the proxy's own path.
	routePrefix = regexp.MustCompile(`^(/*[\w~-][\w.~-]*)?(/+[\w~-][\w.~-]*)*/*$`)
	apiSuffix   = regexp.MustCompile(`(^|/)api/v1(/(query|rules|alerts))?/*$`)
	kindName    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
)

// Validate finds what would keep a prometheus or resources gate from ever opening.
func Validate(path *field.Path, gates *rebootv1.Gates) field.ErrorList {
	if gates == nil {
		return nil
	}
	var errs field.ErrorList
	for i, gate := range gates.Prometheus {
		errs = append(errs, validatePrometheus(path.Child("prometheus").Index(i), gate)...)
	}
	for i, gate := range gates.Resources {
		errs = append(errs, validateResources(path.Child("resources").Index(i), gate)...)
	}
	return errs
}

func validatePrometheus(path *field.Path, gate rebootv1.PrometheusGate) field.ErrorList {
	errs := slices.Concat(validateGateName(path.Child("name"), gate.Name), validateAddress(path, gate))
	switch {
	case gate.SecretRef == nil:
	case gate.Service != nil:
		errs = append(errs, field.Forbidden(path.Child("secretRef"),
			"an API server passes no credentials on to a Service: give url in place of service, or use a port that needs none"))
	case len(validation.IsDNS1123Subdomain(gate.SecretRef.Name)) > 0:
		errs = append(errs, field.Invalid(path.Child("secretRef", "name"), gate.SecretRef.Name,
			"must be the name of a Secret in the policy's namespace: lower-case letters, digits, '-' and '.'"))
	}
	switch {
	case (strings.TrimSpace(gate.Query) == "") == (gate.Alerts == nil):
		errs = append(errs, field.Invalid(path.Child("query"), gate.Query, "give exactly one of query and alerts"))
	case gate.Alerts != nil:
		errs = append(errs, validateAlerts(path.Child("alerts"), gate.Alerts)...)
	}
	return errs
}

func validateGateName(path *field.Path, name string) field.ErrorList {
	if strings.TrimSpace(name) == "" {
		return field.ErrorList{field.Required(path, "give the gate a name for messages, such as ceph")}
	}
	return nil
}

func validateAddress(path *field.Path, gate rebootv1.PrometheusGate) field.ErrorList {
	if (gate.URL == "") == (gate.Service == nil) {
		return field.ErrorList{field.Required(path.Child("url"), "give exactly one of url and service")}
	}
	if gate.Service != nil {
		return validateService(path.Child("service"), gate.Service)
	}
	if _, err := ParseURL(gate.URL); err != nil {
		// The value may hold a password.
		return field.ErrorList{field.Invalid(path.Child("url"), field.OmitValueType{}, err.Error())}
	}
	return nil
}

// ParseURL reads a gate's url, and gives all spellings of one address the same form.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return nil, errors.New("is not a URL: write it as https://prometheus.example.org:9090, starting with http:// or https://")
	case u.User != nil:
		return nil, errors.New("must not hold a user name or password: put them in a Secret, and name it in secretRef")
	case u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("must have no ? or #: give only Prometheus' address, and put PromQL in query")
	case apiSuffix.MatchString(u.Path):
		return nil, errors.New("must end before /api/v1, which is added")
	}
	if port, _ := strconv.Atoi(u.Port()); u.Port() != "" && len(validation.IsValidPortNum(port)) > 0 {
		return nil, errors.New("has no such port: give one from 1 to 65535")
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return &url.URL{Scheme: u.Scheme, Host: strings.TrimSuffix(strings.ToLower(u.Host), defaultPort), Path: strings.TrimRight(u.Path, "/")}, nil
}

func validateService(path *field.Path, service *rebootv1.ServiceReference) field.ErrorList {
	errs := slices.Concat(
		validateLabel(path.Child("namespace"), service.Namespace, "a namespace"),
		validateLabel(path.Child("name"), service.Name, "a Service, without its namespace or port"))
	switch prefix := strings.TrimSpace(service.Path); {
	case !routePrefix.MatchString(prefix):
		errs = append(errs, field.Invalid(path.Child("path"), service.Path, "must be a plain path such as /prometheus, with no '..', '%', '?' or spaces"))
	case apiSuffix.MatchString(prefix):
		errs = append(errs, field.Invalid(path.Child("path"), service.Path, "must end before /api/v1, which is added"))
	}
	return errs
}

func validateLabel(path *field.Path, value, of string) field.ErrorList {
	if len(validation.IsDNS1123Label(value)) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value, "must be the name of "+of+": lower-case letters, digits and '-'")}
}

// validateAlerts refuses patterns, which would match no alert and so hold nothing up.
func validateAlerts(path *field.Path, alerts *rebootv1.AlertSelector) field.ErrorList {
	errs := slices.Concat(validateAlertNames(path.Child("names"), alerts.Names), validateAlertNames(path.Child("ignoreNames"), alerts.IgnoreNames))
	for i, name := range alerts.Names {
		if listed(alerts.IgnoreNames, name) {
			errs = append(errs, field.Invalid(path.Child("names").Index(i), name, "is in ignoreNames too: take it out of one of them"))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(alerts.Labels)) {
		if value := alerts.Labels[key]; strings.TrimSpace(key) == "" || strings.ContainsAny(key, "=!~") || strings.ContainsAny(value, "*|") {
			errs = append(errs, field.Invalid(path.Child("labels").Key(key), value,
				"must be one label with one plain value, such as severity: critical; use a gate for each value, or a query"))
		}
	}
	return errs
}

func validateAlertNames(path *field.Path, names []string) field.ErrorList {
	var errs field.ErrorList
	for i, name := range names {
		if strings.TrimSpace(name) == "" || strings.ContainsAny(name, "*|^$") {
			errs = append(errs, field.Invalid(path.Index(i), name, "must be one alert's whole name, not a pattern: list each alert, or use a query"))
		}
	}
	return errs
}

func validateResources(path *field.Path, gate rebootv1.ResourceGate) field.ErrorList {
	errs := slices.Concat(validateGateName(path.Child("name"), gate.Name), validateSelection(path, gate))
	if _, ok := parseAPIVersion(gate.APIVersion); !ok {
		errs = append(errs, field.Invalid(path.Child("apiVersion"), gate.APIVersion, "must be a group and version such as ceph.rook.io/v1, or v1 for the core group"))
	}
	switch kind := strings.TrimSpace(gate.Kind); {
	case listed([]string{"Secret", "Secrets", "SecretList"}, kind):
		errs = append(errs, field.Forbidden(path.Child("kind"), "a gate may not read Secrets: publish the state in a ConfigMap or in an object's status"))
	case !kindName.MatchString(kind):
		errs = append(errs, field.Invalid(path.Child("kind"), gate.Kind, "must be a kind such as CephCluster, with its group in apiVersion"))
	}
	if _, err := compile(gate.Expression); err != nil {
		errs = append(errs, field.Invalid(path.Child("expression"), field.OmitValueType{}, err.Error()))
	}
	return errs
}

func validateSelection(path *field.Path, gate rebootv1.ResourceGate) field.ErrorList {
	errs := metav1validation.ValidateLabelSelector(gate.Selector, metav1validation.LabelSelectorValidationOptions{}, path.Child("selector"))
	// Labels come in the order of a map.
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	if gate.Namespace != "" {
		errs = append(errs, validateLabel(path.Child("namespace"), gate.Namespace, "a namespace")...)
	}
	if name := gate.ObjectName; len(content.IsPathSegmentName(name)) > 0 || name != strings.TrimSpace(name) || strings.Contains(name, "*") {
		errs = append(errs, field.Invalid(path.Child("objectName"), name, "must be one object's name alone, with no spaces around it: see namespace and selector"))
	}
	return errs
}

func parseAPIVersion(text string) (schema.GroupVersion, bool) {
	version, err := schema.ParseGroupVersion(strings.ToLower(strings.TrimSpace(text)))
	if version.Group == "" || version.Group == "core" {
		return schema.GroupVersion{Version: "v1"}, err == nil && version.Version == "v1"
	}
	return version, len(validation.IsDNS1123Subdomain(version.Group))+len(validation.IsDNS1035Label(version.Version)) == 0
}

// listed reports whether a name is among some, in any letter case.
func listed(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return same(name, other) })
}

func same(a, b string) bool {
	return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b))
}
