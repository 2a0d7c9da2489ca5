package webhooks

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// judgeProfileAnnotations looks only at values that a write adds or changes. The keys are those of the
// matchCondition in config/webhook/manifests.yaml.
func judgeProfileAnnotations(before, after map[string]string, now time.Time) (warnings []string, errs field.ErrorList) {
	for _, key := range slices.Sorted(maps.Keys(after)) {
		at := field.NewPath("metadata", "annotations").Key(key)
		switch was, existed := before[key]; {
		case existed && was == after[key]:
		case key == rebootv1.RetryAtAnnotation:
			if when, err := instant.Parse(after[key]); err != nil {
				errs = append(errs, field.Invalid(at, field.OmitValueType{}, err.Error()))
			} else if when.After(now) {
				warnings = append(warnings, at.String()+": is in the future, so nothing is tried again before "+prose.Time(when))
			}
		case setByPeople(key) || strings.HasSuffix(strings.ToLower(key), "retry-at"):
			warnings = append(warnings, at.String()+": is ignored on a HostProfile; its one key is "+rebootv1.RetryAtAnnotation+", and spec.paused holds it")
		}
	}
	return warnings, errs
}
