package profile

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

const taintForms = `must be "key[=value]:Effect" in quotes, or an object with the strings key, value and effect`

var (
	// The kubelet sets these anew when it starts.
	kubeletLabels = []string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, "beta.kubernetes.io/os", "beta.kubernetes.io/arch"}

	// Controllers add and remove the taints that begin so.
	managedTaints = []string{
		"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "node.cluster.x-k8s.io/",
		"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
	}
	effects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
)

func (p *Profile) compileLabel(at *field.Path, key, value string) {
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	if slices.Contains(kubeletLabels, key) {
		p.fail(field.Forbidden(at, "the kubelet itself sets this label: use a key of your own, such as example.org/tier"))
	} else if p.checkMark(at, key, value) {
		p.claim(hostspec.LabelKey+key, &claim{at: at, text: value})
	}
}

func (p *Profile) compileTaint(at *field.Path, raw json.RawMessage) {
	t, ok := parseTaint(raw)
	key, value := strings.TrimSpace(t.Key), strings.TrimSpace(t.Value)
	effect := slices.IndexFunc(effects, func(e corev1.TaintEffect) bool {
		return strings.EqualFold(string(e), strings.Join(strings.Fields(t.Effect), ""))
	})
	switch {
	case !ok:
		p.fail(field.Invalid(at, field.OmitValueType{}, taintForms))
	case strings.HasSuffix(strings.TrimSpace(t.Effect), "-"):
		p.fail(field.Invalid(at, t.Effect, "a profile removes only its own taints: take the entry out of the list"))
	case effect < 0:
		p.fail(field.Invalid(at, t.Effect, "the effect must be NoSchedule, PreferNoSchedule or NoExecute, as in gpu=true:NoSchedule"))
	case slices.ContainsFunc(managedTaints, func(prefix string) bool { return strings.HasPrefix(key, prefix) }):
		p.fail(field.Invalid(at, key, "Kubernetes or one of its controllers manages this taint: use a key of your own, such as example.org/gpu"))
	case p.checkMark(at, key, value):
		p.claim(hostspec.TaintKey+key+":"+string(effects[effect]), &claim{at: at, text: value})
	}
}

// taint is corev1.Taint without timeAdded, which is not a profile's to give.
type taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
}

func parseTaint(raw json.RawMessage) (taint, bool) {
	var t taint
	if text := ""; json.Unmarshal(raw, &text) == nil {
		text, t.Effect, _ = strings.Cut(text, ":")
		t.Key, t.Value, _ = strings.Cut(text, "=")
		return t, true
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&t)
	return t, err == nil
}

// checkMark holds for labels and taints alike.
func (p *Profile) checkMark(at *field.Path, key, value string) bool {
	domain, _, _ := strings.Cut(key, "/")
	if faults := validation.IsQualifiedName(key); len(faults) > 0 {
		p.fail(field.Invalid(at, key, "is not a key such as example.org/tier: "+faults[0]))
	} else if faults := validation.IsValidLabelValue(value); len(faults) > 0 {
		p.fail(field.Invalid(at, value, "is not a value such as dense: "+faults[0]))
	} else if strings.HasSuffix("."+domain, "."+rebootv1.Group) {
		p.fail(field.Invalid(at, key, "keys in "+rebootv1.Group+" are the manager's: use one of your own"))
	} else {
		return true
	}
	return false
}
