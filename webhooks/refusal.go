package webhooks

import (
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

const (
	// maxFaults bounds a refusal, and the work of wording it, which grows with the square of their number.
	maxFaults = 20
	// maxQuotedBytes is the longest value that a refusal repeats.
	maxQuotedBytes = 1024
)

// invalid refuses an object for its first few faults. It returns nil if there are none.
func invalid(kind schema.GroupKind, name string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return refusalOf(kind, name, errs)
}

// verdictOn is invalid for a webhook that words its own response.
func verdictOn(kind schema.GroupKind, name string, errs field.ErrorList) admission.Response {
	if len(errs) == 0 {
		return admission.Allowed("")
	}
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &refusalOf(kind, name, errs).ErrStatus}}
}

func refusalOf(kind schema.GroupKind, name string, errs field.ErrorList) *apierrors.StatusError {
	var shown field.ErrorList
	for _, err := range errs[:min(len(errs), maxFaults)] {
		short := *err
		short.Field, short.Detail = prose.Text(err.Field), prose.Note(err.Detail)
		if text, isText := err.BadValue.(string); isText && len(text) > maxQuotedBytes {
			short.BadValue = field.OmitValueType{}
		}
		shown = append(shown, &short)
	}
	refusal := apierrors.NewInvalid(kind, name, shown)
	if len(errs) > maxFaults {
		refusal.ErrStatus.Message += "; mend these to see the rest"
	}
	return refusal
}

func ourKind(kind string) schema.GroupKind {
	return rebootv1.GroupVersion.WithKind(kind).GroupKind()
}
