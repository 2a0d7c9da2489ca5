package webhooks

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// writer is the user behind a write of one of our kinds.
type writer struct {
	request admission.Request
	reviews client.Writer
}

func writerOf(ctx context.Context, reviews client.Writer) (writer, error) {
	request, err := admission.RequestFromContext(ctx)
	return writer{request: request, reviews: reviews}, err
}

// writerAndOld is writerOf, with the object as it was before an update. That is nil for a create.
func writerAndOld[T any](ctx context.Context, reviews client.Writer) (writer, *T, error) {
	w, err := writerOf(ctx, reviews)
	if err != nil || len(w.request.OldObject.Raw) == 0 {
		return w, nil, err
	}
	old := new(T)
	if err := json.Unmarshal(w.request.OldObject.Raw, old); err != nil {
		return w, nil, fmt.Errorf("reading the stored %s: %w", w.request.Kind.Kind, err)
	}
	return w, old, nil
}

// carriesOn reports whether a new object says that it was made by the manager, a move or a restore. It keeps its
// state, and gets no verdict.
func carriesOn(o client.Object) bool {
	_, found := o.GetLabels()[rebootv1.PhaseLabel]
	return found
}

// signature is the part of a spec that says who asked for what.
type signature struct {
	override                  []rebootv1.Override
	overriddenBy, requestedBy *string
}

// widens reports whether a write sets aside something that was not before.
func widens(before, after []rebootv1.Override) bool {
	return slices.ContainsFunc(after, func(o rebootv1.Override) bool { return !slices.Contains(before, o) })
}

// signCreate never takes a writer's word for who overrode: a moved object keeps that name beside the mover's. It
// takes their word for who asked only if they may write the object's status too, as the manager and a mover may.
func (w writer) signCreate(ctx context.Context, o client.Object, s signature) error {
	switch claimed := *s.overriddenBy; {
	case len(s.override) == 0:
		*s.overriddenBy = ""
	case carriesOn(o) && claimed != "" && claimed != w.name():
		*s.overriddenBy = fmt.Sprintf("%.500s, restoring an override by %.500s", w.name(), prose.Text(claimed))
	default:
		*s.overriddenBy = w.name()
	}
	if claimed := *s.requestedBy; carriesOn(o) && claimed != "" && claimed != w.name() {
		status := authorizationv1.ResourceAttributes{Verb: "patch", Group: rebootv1.Group, Resource: w.request.Resource.Resource, Subresource: "status", Name: o.GetName()}
		if trusted, err := w.may(ctx, "spec.requestedBy", status); trusted || err != nil {
			return err
		}
	}
	*s.requestedBy = w.name()
	return nil
}

// signUpdate puts back what a write changes or omits, rather than refuse it, so that a manifest can be applied again.
func (w writer) signUpdate(old, s signature) {
	*s.overriddenBy, *s.requestedBy = *old.overriddenBy, *old.requestedBy
	if widens(old.override, s.override) {
		*s.overriddenBy = w.name()
	}
}

func (w writer) name() string {
	return fmt.Sprintf("%.1024s", w.request.UserInfo.Username)
}

// authorizeOverride asks for the right over one MachineReboot or, with no name, over all of the namespace.
func (w writer) authorizeOverride(ctx context.Context, record string, before, after []rebootv1.Override) error {
	if !widens(before, after) {
		return nil
	}
	return w.require(ctx, "spec.override", "leave override out",
		authorizationv1.ResourceAttributes{Verb: rebootv1.OverrideVerb, Group: rebootv1.Group, Resource: "machinereboots", Name: record})
}

// require refuses the write unless the user has the right that a field calls for.
func (w writer) require(ctx context.Context, field, otherwise string, right authorizationv1.ResourceAttributes) error {
	if allowed, err := w.may(ctx, field, right); allowed || err != nil {
		return err
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: w.request.Resource.Group, Resource: w.request.Resource.Resource}, w.request.Name,
		fmt.Errorf("%s: user %q needs the RBAC verb %q on %s in namespace %s; ask for that right, or %s",
			field, w.name(), right.Verb, right.Resource, w.request.Namespace, otherwise))
}

// may asks the API server about a right in the namespace of the write.
func (w writer) may(ctx context.Context, field string, right authorizationv1.ResourceAttributes) (bool, error) {
	user := w.request.UserInfo
	right.Namespace = w.request.Namespace
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{}, ResourceAttributes: &right,
	}}
	for key, values := range user.Extra {
		review.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	if err := w.reviews.Create(ctx, review); err != nil {
		// Wrapped, the API server's status would take the place of these words.
		return false, apierrors.NewInternalError(fmt.Errorf("%s: asking whether %q may %s %s: %w",
			field, w.name(), right.Verb, path.Join(right.Resource, right.Subresource), err))
	}
	return review.Status.Allowed, nil
}
