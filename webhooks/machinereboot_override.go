package webhooks

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// previous returns the record as it was before an update, or nil for a create.
func previous(request admission.Request) (*rebootv1.MachineReboot, error) {
	if len(request.OldObject.Raw) == 0 {
		return nil, nil
	}
	old := &rebootv1.MachineReboot{}
	if err := json.Unmarshal(request.OldObject.Raw, old); err != nil {
		return nil, fmt.Errorf("reading the stored MachineReboot: %w", err)
	}
	return old, nil
}

// widensOverride reports whether a write sets aside something that was not before. old is nil for a create.
func widensOverride(old, record *rebootv1.MachineReboot) bool {
	return slices.ContainsFunc(record.Spec.Override, func(o rebootv1.Override) bool { return old == nil || !old.Overrides(o) })
}

// overriddenBy never takes a writer's word for who overrode. A moved record keeps its name beside the mover's.
func overriddenBy(old, record *rebootv1.MachineReboot, user string) string {
	claimed := record.Spec.OverriddenBy
	switch widens := widensOverride(old, record); {
	case !widens && old != nil:
		return old.Spec.OverriddenBy
	case !widens:
		return ""
	case old == nil && carriesOn(record) && claimed != "" && claimed != user:
		return fmt.Sprintf("%.500s, restoring an override by %.500s", user, prose.Text(claimed))
	}
	return fmt.Sprintf("%.1024s", user)
}

func (w MachineReboot) authorizeOverride(ctx context.Context, old, record *rebootv1.MachineReboot) error {
	if !widensOverride(old, record) {
		return nil
	}
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return err
	}
	user := request.UserInfo
	resource := rebootv1.GroupVersion.WithResource("machinereboots").GroupResource()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: rebootv1.OverrideVerb, Group: resource.Group, Resource: resource.Resource, Namespace: record.Namespace, Name: record.Name,
		},
	}}
	for key, values := range user.Extra {
		review.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	if err := w.Client.Create(ctx, review); err != nil {
		return fmt.Errorf("spec.override: asking whether %q may override: %w", user.Username, err)
	}
	if !review.Status.Allowed {
		return apierrors.NewForbidden(resource, record.Name, fmt.Errorf(
			"spec.override: user %q needs the RBAC verb %q on machinereboots in namespace %s; ask for that right, or leave override out",
			user.Username, rebootv1.OverrideVerb, record.Namespace))
	}
	return nil
}
