package webhooks

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// RollingReboot fills in a pass, guards its override and its action, and warns of one that will not do at once
// what it seems to.
type RollingReboot struct {
	// Client reads from the cache, and Live from the API server.
	Client    client.Client
	Live      client.Reader
	Workloads *workload.Clusters
	// MaxPasses is how many passes may run at once, or 0 for any number.
	MaxPasses int
}

// SetupWithManager serves the webhooks.
func (w RollingReboot) SetupWithManager(mgr ctrl.Manager) error {
	server := mgr.GetWebhookServer()
	server.Register("/mutate-rollingreboot", admission.WithDefaulter[*rebootv1.RollingReboot](mgr.GetScheme(), w))
	server.Register("/validate-rollingreboot", admission.WithValidator[*rebootv1.RollingReboot](mgr.GetScheme(), w))
	return nil
}

// Default records who asks and who overrides, and fixes the time that the pass goes by.
func (w RollingReboot) Default(ctx context.Context, pass *rebootv1.RollingReboot) error {
	user, old, err := writerAndOld[rebootv1.RollingReboot](ctx, w.Client)
	if err != nil {
		return err
	}
	// Only seconds are stored, so a fraction that is applied again would read as a change.
	if given := pass.Spec.BootedBefore; given != nil {
		given.Time = given.Truncate(time.Second)
	}
	if old != nil {
		user.signUpdate(signatureOfPass(old), signatureOfPass(pass))
		restoreOmitted(old, pass)
		return nil
	}
	if pass.Spec.BootedBefore == nil {
		pass.Spec.BootedBefore = new(metav1.Now())
	}
	if !carriesOn(pass) {
		// A new pass starts with a clean slate, whatever it was copied from.
		delete(pass.Annotations, rebootv1.PassAnnotation)
	}
	return user.signCreate(ctx, pass, signatureOfPass(pass))
}

func signatureOfPass(p *rebootv1.RollingReboot) signature {
	return signature{override: p.Spec.Override, overriddenBy: &p.Spec.OverriddenBy, requestedBy: &p.Spec.RequestedBy}
}

// restoreOmitted keeps "kubectl replace" with the original manifest from making a pass forget how far it has come.
func restoreOmitted(old, pass *rebootv1.RollingReboot) {
	if pass.Spec.BootedBefore == nil {
		pass.Spec.BootedBefore = old.Spec.BootedBefore
	}
	for _, key := range []string{rebootv1.PhaseLabel, clusterv1.ClusterNameLabel} {
		if metav1.HasLabel(old.ObjectMeta, key) && !metav1.HasLabel(pass.ObjectMeta, key) {
			metav1.SetMetaDataLabel(&pass.ObjectMeta, key, old.Labels[key])
		}
	}
	if key := rebootv1.PassAnnotation; metav1.HasAnnotation(old.ObjectMeta, key) && !metav1.HasAnnotation(pass.ObjectMeta, key) {
		metav1.SetMetaDataAnnotation(&pass.ObjectMeta, key, old.Annotations[key])
	}
}

// ValidateCreate refuses a pass that cannot be read, or that does more than its creator may.
func (w RollingReboot) ValidateCreate(ctx context.Context, source *rebootv1.RollingReboot) (admission.Warnings, error) {
	kind := ourKind("RollingReboot")
	if errs := oversized(nil, []selectorAt{{field.NewPath("spec", "selector"), source.Spec.Selector}}); len(errs) > 0 {
		return nil, invalid(kind, source.Name, errs)
	}
	pass, errs := rules.CompilePass(source)
	if len(errs) > 0 {
		return nil, invalid(kind, source.Name, errs)
	}
	if err := w.authorize(ctx, pass); err != nil || carriesOn(source) || source.Spec.Cancel {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()
	warnings, err := w.advise(ctx, pass, time.Now())
	if err != nil {
		warnings = append(warnings, "spec.target: could not be looked at: "+prose.Text(err.Error()))
	}
	return warnings, nil
}

func (w RollingReboot) authorize(ctx context.Context, pass *rules.Pass) error {
	user, err := writerOf(ctx, w.Client)
	if err != nil {
		return err
	}
	if err := user.authorizeOverride(ctx, "", nil, pass.Spec.Override); err != nil || !pass.Replaces() {
		return err
	}
	return user.require(ctx, "spec.action", "use action Reboot",
		authorizationv1.ResourceAttributes{Verb: "delete", Group: clusterv1.GroupVersion.Group, Resource: "machines"})
}

// ValidateUpdate guards the override. The schema keeps all else that ValidateCreate judges from changing.
func (w RollingReboot) ValidateUpdate(ctx context.Context, old, pass *rebootv1.RollingReboot) (admission.Warnings, error) {
	user, err := writerOf(ctx, w.Client)
	if err != nil {
		return nil, err
	}
	return nil, user.authorizeOverride(ctx, "", old.Spec.Override, pass.Spec.Override)
}

// ValidateDelete allows every deletion.
func (RollingReboot) ValidateDelete(context.Context, *rebootv1.RollingReboot) (admission.Warnings, error) {
	return nil, nil
}
