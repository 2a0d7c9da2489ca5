package webhooks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/sources"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const makeDisjoint = "no Machine may be able to match both: have the two machineSelectors, or the two clusterSelectors, ask for " +
	"different values of one label, or give one of them NotIn or DoesNotExist for a label that the other asks for"

// HostProfile refuses a profile that cannot be read, that claims what another does, or that refers to what its
// writer may not read.
type HostProfile struct {
	// Client asks for access reviews, and Live reads profiles and their sources.
	Client client.Writer
	Live   client.Reader
	// Off refuses every new profile, and every change but a pause or its end.
	Off bool
}

// SetupWithManager serves the webhook.
func (w HostProfile) SetupWithManager(mgr ctrl.Manager) error {
	mgr.GetWebhookServer().Register("/validate-hostprofile", admission.WithValidator[*rebootv1.HostProfile](mgr.GetScheme(), w))
	return nil
}

// ValidateCreate judges a new profile.
func (w HostProfile) ValidateCreate(ctx context.Context, source *rebootv1.HostProfile) (admission.Warnings, error) {
	return w.validate(ctx, &rebootv1.HostProfile{}, source, true)
}

// ValidateUpdate judges a changed profile. Whatever is wrong with one, it can be paused and resumed.
func (w HostProfile) ValidateUpdate(ctx context.Context, old, source *rebootv1.HostProfile) (admission.Warnings, error) {
	before := old.Spec
	before.Paused = source.Spec.Paused
	return w.validate(ctx, old, source, !equality.Semantic.DeepEqual(before, source.Spec))
}

// ValidateDelete allows every deletion.
func (HostProfile) ValidateDelete(context.Context, *rebootv1.HostProfile) (admission.Warnings, error) {
	return nil, nil
}

func (w HostProfile) validate(ctx context.Context, old, source *rebootv1.HostProfile, newSpec bool) (admission.Warnings, error) {
	warnings, errs := judgeProfileAnnotations(old.Annotations, source.Annotations, time.Now())
	if !newSpec {
		return warnings, invalidProfile(source.Name, errs)
	}
	if w.Off {
		return nil, invalidProfile(source.Name, field.ErrorList{field.Forbidden(field.NewPath("spec"),
			"HostProfiles are switched off: ask for the manager to be run without --host-profiles=false")})
	}
	before := scopeSelectors(old.Spec.ClusterSelector, old.Spec.MachineSelector)
	if errs := oversized(before, scopeSelectors(source.Spec.ClusterSelector, source.Spec.MachineSelector)); len(errs) > 0 {
		return nil, invalidProfile(source.Name, errs)
	}
	compiled, specErrs := profile.Compile(source)
	if errs = append(errs, specErrs...); len(errs) > 0 {
		return warnings, invalidProfile(source.Name, errs)
	}
	if err := w.authorizeSources(ctx, compiled); err != nil {
		return warnings, err
	}
	if err := w.refuseConflicts(ctx, compiled); err != nil {
		return warnings, err
	}
	return append(warnings, w.sourceWarnings(ctx, compiled)...), nil
}

func invalidProfile(name string, errs field.ErrorList) error {
	return invalid(ourKind("HostProfile"), name, errs)
}

// authorizeSources asks about old references too, since a change can send their content to another path or Machine.
func (w HostProfile) authorizeSources(ctx context.Context, p *profile.Profile) error {
	user, err := writerOf(ctx, w.Client)
	if err != nil {
		return err
	}
	var allowed []profile.Source
	for _, reference := range p.References() {
		if slices.Contains(allowed, reference.Source) {
			continue
		}
		right := authorizationv1.ResourceAttributes{Verb: "get", Resource: strings.ToLower(string(reference.Kind)) + "s", Name: reference.Name}
		if err := user.require(ctx, reference.At.String(), fmt.Sprintf("leave %s %s out", reference.Kind, reference.Name), right); err != nil {
			return err
		}
		allowed = append(allowed, reference.Source)
	}
	return nil
}

// refuseConflicts is not the lock: of two profiles written at once it sees neither, and their Machines then wait.
func (w HostProfile) refuseConflicts(ctx context.Context, p *profile.Profile) error {
	var all rebootv1.HostProfileList
	if err := w.Live.List(ctx, &all, client.InNamespace(p.Namespace)); err != nil {
		return apierrors.NewInternalError(fmt.Errorf("listing the other HostProfiles: %w", err))
	}
	var errs field.ErrorList
	for i := range all.Items {
		other, _ := profile.Compile(&all.Items[i])
		if other.Name == p.Name || stored.Deleted(other.HostProfile) || p.DisjointFrom(other) {
			continue
		}
		if conflict, found := p.ConflictWith(other); found {
			errs = append(errs, field.Forbidden(conflict.At, fmt.Sprintf("HostProfile %s claims %s already. Take it out of one, or else %s",
				other.Name, conflict.What, makeDisjoint)))
		}
	}
	return invalidProfile(p.Name, errs)
}

// sourceWarnings only warns, because a source may be applied, or moved, after its profile.
func (w HostProfile) sourceWarnings(ctx context.Context, p *profile.Profile) admission.Warnings {
	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()
	contents, err := sources.Read(ctx, w.Live, p)
	if err != nil {
		return admission.Warnings{"spec.files: their sources could not be checked: " + prose.Failure(err)}
	}
	if problem := p.Resolve(contents).Problem; problem != "" {
		return admission.Warnings{problem + "; until then the profile's Machines stay as they are"}
	}
	return nil
}
