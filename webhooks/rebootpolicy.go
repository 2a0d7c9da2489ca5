package webhooks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/gates"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=rebootpolicies,verbs=list;watch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines,verbs=list;watch

// adviceTimeout keeps a warning from costing the write: the API server gives up on a webhook after ten seconds.
const adviceTimeout = 5 * time.Second

var policyKind = ourKind("RebootPolicy")

// RebootPolicy refuses a policy that cannot be read, and warns of one that leaves Machines no window.
type RebootPolicy struct {
	// Reader lists the policies, Clusters and Machines of a namespace, and gets the Secrets of notifications.
	Reader client.Reader
	// ForbidURLs refuses a prometheus gate that has a url.
	ForbidURLs bool
	// ForbidNotifications warns that none are sent.
	ForbidNotifications bool
}

// SetupWithManager serves the webhook.
func (w RebootPolicy) SetupWithManager(mgr ctrl.Manager) error {
	hook := admission.WithValidator[*rebootv1.RebootPolicy](mgr.GetScheme(), w)
	hook.Handler = strictTemplates(hook.Handler)
	mgr.GetWebhookServer().Register("/validate-rebootpolicy", hook)
	return nil
}

// ValidateCreate judges a new policy, as a change from an empty one.
func (w RebootPolicy) ValidateCreate(ctx context.Context, source *rebootv1.RebootPolicy) (admission.Warnings, error) {
	return w.ValidateUpdate(ctx, &rebootv1.RebootPolicy{}, source)
}

// ValidateUpdate judges a changed policy.
func (w RebootPolicy) ValidateUpdate(ctx context.Context, old, source *rebootv1.RebootPolicy) (admission.Warnings, error) {
	if errs := oversized(policySelectors(&old.Spec), policySelectors(&source.Spec)); len(errs) > 0 {
		return nil, invalid(policyKind, source.Name, errs)
	}
	spec := field.NewPath("spec")
	policy, errs := rules.Compile(source)
	errs = slices.Concat(errs,
		validateHostPod(spec.Child("hostPod"), source.Spec.HostPod),
		gates.Validate(spec.Child("gates"), source.Spec.Gates),
		validateHooks(spec.Child("hooks"), source.Spec.Hooks),
		validateNotifications(spec.Child("notifications"), source.Spec.Notifications))
	if w.ForbidURLs {
		errs = append(errs, forbiddenURLs(spec.Child("gates"), old.Spec.Gates, source.Spec.Gates)...)
	}
	if len(errs) > 0 {
		return nil, invalid(policyKind, source.Name, errs)
	}

	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()
	warnings, err := w.compareWindows(ctx, policy)
	if err != nil {
		warnings = append(warnings, "spec.windows: could not be compared with those of other policies: "+prose.Text(err.Error()))
	}
	return slices.Concat(warnings, gateWarnings(spec.Child("gates"), source.Spec.Gates), uptimeWarnings(policy), methodWarnings(source.Spec.Method),
		w.notificationWarnings(ctx, spec.Child("notifications"), source)), nil
}

// ValidateDelete allows every deletion.
func (RebootPolicy) ValidateDelete(context.Context, *rebootv1.RebootPolicy) (admission.Warnings, error) {
	return nil, nil
}

// compareWindows warns of each policy that shares a Machine with this one, but no time.
func (w RebootPolicy) compareWindows(ctx context.Context, policy *rules.Policy) (admission.Warnings, error) {
	others, err := w.neverOpenWith(ctx, policy)
	if err != nil || len(others) == 0 {
		return nil, err
	}
	selected, err := snapshot.SelectedBy(ctx, w.Reader, policy)
	if err != nil {
		return nil, err
	}
	var warnings admission.Warnings
	for _, other := range others {
		if shared := alsoSelectedBy(other, selected); len(shared) > 0 {
			warnings = append(warnings, fmt.Sprintf(
				"spec.windows: they never overlap those of RebootPolicy %s, so a Machine that both select, such as %s, will never reboot; change the windows or a selector",
				other.Name, slices.Min(shared)))
		}
	}
	slices.Sort(warnings)
	return warnings, nil
}

// neverOpenWith returns the namespace's other policies whose windows never overlap this one's.
func (w RebootPolicy) neverOpenWith(ctx context.Context, policy *rules.Policy) ([]*rules.Policy, error) {
	if policy.Schedule == nil {
		return nil, nil
	}
	all := &rebootv1.RebootPolicyList{}
	if err := w.Reader.List(ctx, all, client.InNamespace(policy.Namespace)); err != nil {
		return nil, err
	}
	var others []*rules.Policy
	for i := range all.Items {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		other, errs := rules.Compile(&all.Items[i])
		if other.Name == policy.Name || len(errs) > 0 || other.Schedule == nil {
			continue
		}
		both := window.Calendar{Schedules: []window.Schedule{policy.Schedule, other.Schedule}}
		if _, opens := both.Next(time.Now()); !opens {
			others = append(others, other)
		}
	}
	return others, nil
}

func alsoSelectedBy(policy *rules.Policy, members []snapshot.Member) []string {
	var names []string
	for _, m := range members {
		if policy.Selects(m.Cluster, m.Machine) {
			names = append(names, m.Machine.Name)
		}
	}
	return names
}
