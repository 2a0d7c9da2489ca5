package webhooks

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Rollouts holds the rollouts of MachineDeployments to the policies that say EnforceWindows. The match conditions in
// config/webhook/manifests.yaml keep creation, scaling and the topology controller's writes away from it.
type Rollouts struct {
	// Reader should be live, so that a policy binds from the moment it is written.
	Reader client.Reader
}

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinesets,verbs=list

// SetupWithManager serves the webhooks for MachineDeployments and for Clusters.
func (w Rollouts) SetupWithManager(mgr ctrl.Manager) error {
	mgr.GetWebhookServer().Register("/validate-rollouts", onUpdate(mgr.GetScheme(), w.judgeDeployment))
	mgr.GetWebhookServer().Register("/validate-topology-rollouts", onUpdate(mgr.GetScheme(), w.judgeTopology))
	return nil
}

// onUpdate serves a judge of updates. One that cannot read what it needs lets the write pass, as when the webhook is down.
func onUpdate[T any, P interface {
	*T
	client.Object
}](scheme *runtime.Scheme, judge func(ctx context.Context, old, next P) (admission.Response, error)) *admission.Webhook {
	decoder := admission.NewDecoder(scheme)
	return &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
		old, next := P(new(T)), P(new(T))
		if err := errors.Join(decoder.DecodeRaw(req.OldObject, old), decoder.DecodeRaw(req.Object, next)); err != nil {
			return unchecked(err)
		}
		response, err := judge(admission.NewContextWithRequest(ctx, req), old, next)
		if err != nil {
			return unchecked(err)
		}
		return response
	})}
}

func unchecked(err error) admission.Response {
	return admission.Allowed("").WithWarnings("This change was not checked against RebootPolicies: " + prose.Failure(err))
}

func (w Rollouts) judgeDeployment(ctx context.Context, old, next *clusterv1.MachineDeployment) (admission.Response, error) {
	allowed := admission.Allowed("")
	policies, err := w.policiesIfEnforced(ctx, next.Namespace)
	if err != nil || policies == nil || !next.DeletionTimestamp.IsZero() {
		return allowed, err
	}
	cluster := &clusterv1.Cluster{}
	if err := w.Reader.Get(ctx, client.ObjectKey{Namespace: next.Namespace, Name: next.Spec.ClusterName}, cluster); err != nil {
		return allowed, client.IgnoreNotFound(err)
	}
	if isMove(cluster, next) {
		return allowed, nil
	}
	var sets clusterv1.MachineSetList
	if err := w.Reader.List(ctx, &sets, client.InNamespace(next.Namespace), deploymentMembers(cluster.Name, next.Name)); err != nil {
		return allowed, err
	}
	bounds, err := w.boundsOf(ctx, cluster, policies, next)
	if err != nil {
		return allowed, err
	}
	change := deploymentChange{old: old, next: next, sets: sets.Items, now: time.Now()}
	return verdictOn(clusterv1.GroupVersion.WithKind("MachineDeployment").GroupKind(), next.Name, change.judge(bounds)), nil
}

// policiesIfEnforced returns all policies of a namespace, or nil if none of them binds rollouts.
func (w Rollouts) policiesIfEnforced(ctx context.Context, namespace string) ([]rebootv1.RebootPolicy, error) {
	var list rebootv1.RebootPolicyList
	err := w.Reader.List(ctx, &list, client.InNamespace(namespace))
	if !slices.ContainsFunc(list.Items, func(p rebootv1.RebootPolicy) bool { return p.Spec.Rollouts == rebootv1.RolloutsEnforceWindows }) {
		return nil, err
	}
	return list.Items, err
}

func (w Rollouts) boundsOf(ctx context.Context, cluster *clusterv1.Cluster, policies []rebootv1.RebootPolicy, md *clusterv1.MachineDeployment) (rolloutBounds, error) {
	members := deploymentMembers(cluster.Name, md.Name)
	machines, err := listMachines(ctx, w.Reader, md.Namespace, members)
	machines = append(machines, futureMachine(md.Spec.Template.ObjectMeta, members))
	return rolloutBounds{cluster: cluster, policies: policies, deployment: md, machines: machines}, err
}

// isMove finds a move that is run again, and writes over what it had created. clusterctl shows only as an owner of
// fields, and the pause tells a move from its rollout commands.
func isMove(cluster *clusterv1.Cluster, next *clusterv1.MachineDeployment) bool {
	return ptr.Deref(cluster.Spec.Paused, false) && slices.ContainsFunc(next.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == "clusterctl"
	})
}
