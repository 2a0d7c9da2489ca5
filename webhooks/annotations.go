package webhooks

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/budget"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/topology"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

// Annotations judges our annotations on Cluster API's kinds and on control planes, wherever in the
// object they are written. It looks only at values that a write adds or changes.
type Annotations struct {
	// Reader finds the policies that will make a request wait.
	Reader client.Reader
}

// SetupWithManager serves the webhook.
func (w Annotations) SetupWithManager(mgr ctrl.Manager) error {
	mgr.GetWebhookServer().Register("/validate-annotations", &admission.Webhook{Handler: w})
	return nil
}

// Handle judges one write.
func (w Annotations) Handle(ctx context.Context, req admission.Request) admission.Response {
	object, err := decodeAnnotated(req.Object.Raw)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	old, err := decodeAnnotated(req.OldObject.Raw)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}

	var errs field.ErrorList
	var warnings []string
	places := object.places(req.Kind.Kind)
	for _, c := range annotationChanges(old.places(req.Kind.Kind), places) {
		// A copy was judged, or missed, where a person wrote it. Refusing it would stop scaling or a move.
		copied := isCopy(req, &object.Metadata, c.key)
		switch err := c.parse(); {
		case err != nil && copied:
			warnings = append(warnings, c.warning("cannot be read; correct it where it was copied from: %s", err))
		case err != nil:
			errs = append(errs, field.Invalid(c.path(), field.OmitValueType{}, err.Error()))
		case !copied:
			byPolicy := func(start time.Time) []string { return w.policyWaits(ctx, req.Kind.Kind, object, c.place, start) }
			warnings = append(warnings, c.advice(req.Kind.Kind, places[0], time.Now(), byPolicy)...)
		}
	}
	return verdictOn(schema.GroupKind{Group: req.Kind.Group, Kind: req.Kind.Kind}, object.Metadata.Name, errs).WithWarnings(warnings...)
}

// annotationChange is an annotation under our prefix that a write adds or changes.
type annotationChange struct {
	place      place
	key, value string
}

func annotationChanges(before, after []place) []annotationChange {
	old := make(map[string]map[string]string, len(before))
	for _, p := range before {
		old[p.id] = p.annotations
	}
	var changes []annotationChange
	for _, p := range after {
		for _, key := range slices.Sorted(maps.Keys(p.annotations)) {
			was, existed := old[p.id][key]
			if setByPeople(key) && (!existed || was != p.annotations[key]) {
				changes = append(changes, annotationChange{place: p, key: key, value: p.annotations[key]})
			}
		}
	}
	return changes
}

// setByPeople includes keys that are misspelt, even in the letter case of the prefix.
func setByPeople(key string) bool {
	return strings.HasPrefix(strings.ToLower(key), rebootv1.KeyPrefix) && !slices.Contains(rebootv1.ManagerAnnotations(), key)
}

func (c annotationChange) path() *field.Path {
	return c.place.path.Key(c.key)
}

func (c annotationChange) parse() (err error) {
	switch c.key {
	case rebootv1.RequestedAtAnnotation, rebootv1.FailuresAcknowledgedAtAnnotation:
		_, err = instant.Parse(c.value)
	case rebootv1.WindowAnnotation:
		_, err = window.ParseSchedule(c.value)
	case rebootv1.MaxUnavailableAnnotation:
		_, err = budget.Parse(c.value)
	}
	return err
}

// isCopy reports whether an annotation is written by a controller of Cluster API or by clusterctl.
// Anyone can claim to be one, and gains nothing: the manager waits on a value that it cannot read.
func isCopy(req admission.Request, object *metav1.ObjectMeta, key string) bool {
	if req.Operation == admissionv1.Create && metav1.GetControllerOfNoCopy(object) != nil {
		return true
	}
	// The options of a create have the same field.
	var options metav1.UpdateOptions
	if json.Unmarshal(req.Options.Raw, &options) == nil && options.FieldManager != "" {
		return copiesAnnotations(options.FieldManager)
	}
	// clusterctl names no field manager. The API server takes one from its user agent, which shows only
	// as the owner of what it wrote.
	writers := topology.Writers(object, key)
	return len(writers) > 0 && len(slices.DeleteFunc(writers, copiesAnnotations)) == 0
}

func copiesAnnotations(fieldManager string) bool {
	return topology.Copies(fieldManager) || fieldManager == "clusterctl"
}
