package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// recognize tells our kinds from their namesakes in other groups, such as a database's Cluster.
// A near miss is an error: skipped, a policy would take its restrictions with it.
func recognize(t metav1.TypeMeta) (schema.GroupVersionKind, error) {
	apiVersion := strings.ToLower(t.APIVersion)
	group, _, hasGroup := strings.Cut(apiVersion, "/")
	ours := resembles(group, rebootv1.Group)
	for _, known := range knownKinds {
		switch want := known.GroupVersion().String(); {
		case !strings.EqualFold(t.Kind, known.Kind):
		case apiVersion == want:
			return known, nil
		case hasGroup && group == clusterv1.GroupVersion.Group && group == known.Group:
			// In v1beta1, conditions and rollout settings have other names and meanings.
			return otherKind, fmt.Errorf("apiVersion is %s, but only %s can be read: get it with `kubectl get %ss.%s.%s -o yaml`",
				t.APIVersion, want, strings.ToLower(known.Kind), known.Version, known.Group)
		case !hasGroup, known.Group == rebootv1.Group && (ours || strings.Contains(group, "k8s")):
			return otherKind, fmt.Errorf("apiVersion is %q: write %s", t.APIVersion, want)
		}
	}
	if meant := kindMeant(t.Kind); ours && meant != "" {
		return otherKind, fmt.Errorf("there is no such kind: did you mean %s?", meant)
	}
	return otherKind, nil
}

// checkTypeKeys names the key that was meant, if an object lacks its kind or apiVersion.
func checkTypeKeys(o object) error {
	if o.Kind != "" && o.APIVersion != "" {
		return nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(o.json, &fields); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		for _, meant := range []string{"apiVersion", "kind"} {
			if fields[meant] == nil && resembles(strings.ToLower(key), strings.ToLower(meant)) {
				return fmt.Errorf("unknown field %q: did you mean %s?", key, meant)
			}
		}
	}
	return nil
}

// kindMeant returns the kind of ours that this one is a slip for, if any. Others may come from a newer release.
func kindMeant(kind string) (meant string) {
	const telling = len("RebootPo")
	kind = strings.ToLower(norm.NFKC.String(kind))
	for _, known := range knownKinds {
		switch name := strings.ToLower(known.Kind); {
		case known.Group != rebootv1.Group:
		case resembles(kind, name), len(kind) == len(name) && strings.Contains(name+name, kind): // or its words are swapped
			return known.Kind
		case meant == "" && strings.HasPrefix(kind, name[:telling]):
			meant = known.Kind
		}
	}
	return meant
}

// warnOfStrayKeys points out a hold or a window that the manager would not see either.
func (s *Set) warnOfStrayKeys(o object, meta metav1.Object) {
	hooks := []string{rebootv1.PreDrainHookPrefix, rebootv1.PostDrainHookPrefix, rebootv1.PostBootHookPrefix}
	users := rebootv1.UserAnnotations()
	if o.kind == profileKind {
		users = []string{rebootv1.RetryAtAnnotation}
	}
	known := slices.Concat(users, rebootv1.ManagerAnnotations(), []string{rebootv1.PrometheusURLAnnotation})
	for _, key := range slices.Sorted(maps.Keys(meta.GetAnnotations())) {
		prefix, _, _ := strings.Cut(key, "/")
		switch domain := strings.ToLower(prefix); {
		case slices.Contains(known, key), slices.Contains(hooks, prefix+"/"):
		case strings.Contains(domain, "hook") && strings.HasSuffix(domain, rebootv1.Group):
			s.warn(o, "annotation %q has no effect: those of hooks begin with %s", key, strings.Join(hooks, ", "))
		case resembles(domain, rebootv1.Group), strings.HasPrefix(domain, "reboot.") && strings.Contains(domain, "k8s"):
			s.warn(o, "annotation %q has no effect: the keys are %s", key, strings.Join(users, ", "))
		}
	}
	for _, key := range users {
		if _, found := meta.GetLabels()[key]; found {
			s.warn(o, "label %q has no effect: make it an annotation", key)
		}
	}
}

// resembles reports whether at most two letters must be added, dropped or changed to make one text the other.
func resembles(a, b string) bool { return withinEdits(a, b, 2) }

func withinEdits(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= edits
	}
	return edits > 0 && (withinEdits(a[1:], b, edits-1) || withinEdits(a, b[1:], edits-1) || withinEdits(a[1:], b[1:], edits-1))
}
