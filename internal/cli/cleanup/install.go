package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/installed"
)

const (

	// podPatience outlasts the grace period of a pod whose Deployment has just been deleted.
	podPatience = 30 * time.Second
	// shortestWatch sees a Lease renewed although this computer's clock says that it has expired.
	shortestWatch = 3 * time.Second
	lookEvery     = 500 * time.Millisecond
)

// install is what is left of the add-on itself.
type install struct {
	client      client.Client
	deployments appsv1.DeploymentList
	leases      coordinationv1.LeaseList
	webhooks    []client.Object
}

var provided = client.MatchingLabels{clusterv1.ProviderNameLabel: installed.Provider}

func findInstall(ctx context.Context, c client.Client) (*install, error) {
	found := &install{client: c}
	var mutating admissionv1.MutatingWebhookConfigurationList
	var validating admissionv1.ValidatingWebhookConfigurationList
	if err := c.List(ctx, &found.deployments, provided); err != nil {
		return nil, cannotTell(err)
	}
	for _, list := range []client.ObjectList{&found.leases, &mutating, &validating} {
		if err := c.List(ctx, list); err != nil {
			return nil, cannotTell(err)
		}
	}
	for _, config := range pointers(mutating.Items) {
		if allOurs(config.Webhooks, func(w admissionv1.MutatingWebhook) string { return w.Name }) {
			found.webhooks = append(found.webhooks, config)
		}
	}
	for _, config := range pointers(validating.Items) {
		if allOurs(config.Webhooks, func(w admissionv1.ValidatingWebhook) string { return w.Name }) {
			found.webhooks = append(found.webhooks, config)
		}
	}
	return found, nil
}

// allOurs goes by the webhooks' names, which no overlay changes.
func allOurs[W any](webhooks []W, name func(W) string) bool {
	return len(webhooks) > 0 && !slices.ContainsFunc(webhooks, func(w W) bool { return !strings.HasSuffix(name(w), "."+rebootv1.Group) })
}

func cannotTell(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("cannot tell whether a manager still runs: %w; run this as an administrator of the management cluster", err)
	}
	return management.Cure(err)
}

func stillRuns(evidence, cure string) error {
	return fmt.Errorf("a manager still runs, so nothing was changed: %s. %s", evidence, cure)
}

const (
	uninstall   = "Uninstall it first, with `clusterctl delete --addon reboot` or by deleting its manifests; to stop reboots and keep it, use cancel or hold"
	stopProcess = "Stop the manager's process first"
)

// checkStopped fails if a manager runs as a pod, is about to, or leads.
func (in *install) checkStopped(ctx context.Context) error {
	for _, d := range pointers(in.deployments.Items) {
		if d.DeletionTimestamp.IsZero() && ptr.Deref(d.Spec.Replicas, 1) > 0 {
			return stillRuns("Deployment "+client.ObjectKeyFromObject(d).String()+" exists", uninstall)
		}
	}
	var running []corev1.Pod
	err := wait.PollUntilContextTimeout(ctx, lookEvery, podPatience, true, func(context.Context) (bool, error) {
		var pods corev1.PodList
		err := in.client.List(ctx, &pods, provided)
		running = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return health.PodFinished(&pod) })
		return len(running) == 0, err
	})
	if len(running) > 0 {
		return stillRuns("pod "+client.ObjectKeyFromObject(&running[0]).String()+" has not ended", "Delete it, with --force if its node is dead")
	}
	if err != nil {
		return cannotTell(err)
	}
	for _, lease := range pointers(in.leases.Items) {
		if strings.HasPrefix(lease.Name, installed.LeasePrefix) && ptr.Deref(lease.Spec.HolderIdentity, "") != "" {
			if err := in.watchLease(ctx, lease); err != nil {
				return err
			}
		}
	}
	return nil
}

// watchLease goes by a renewal, since a leader that is killed stays the holder.
func (in *install) watchLease(ctx context.Context, lease *coordinationv1.Lease) error {
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	remaining := time.Until(ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Add(duration))
	key, fresh := client.ObjectKeyFromObject(lease), &coordinationv1.Lease{}
	err := wait.PollUntilContextTimeout(ctx, lookEvery, max(min(remaining, duration), shortestWatch), false, func(context.Context) (bool, error) {
		err := in.client.Get(ctx, key, fresh)
		return !fresh.Spec.RenewTime.Equal(lease.Spec.RenewTime), err
	})
	switch holder := ptr.Deref(fresh.Spec.HolderIdentity, ""); {
	case err == nil && holder != "":
		return stillRuns(holder+" is renewing the Lease "+key.String(), stopProcess)
	case err == nil || wait.Interrupted(err) || apierrors.IsNotFound(err):
		return nil
	}
	return cannotTell(err)
}

// checkSilent finds a manager that is neither a pod nor a leader, by dry runs that its webhooks would refuse. The one
// on a Cluster works with our CRDs gone.
func (in *install) checkSilent(ctx context.Context, clusters []clusterv1.Cluster) error {
	if len(in.webhooks) == 0 {
		return nil
	}
	var err error
	if len(clusters) > 0 {
		probe := clusters[0].DeepCopy()
		metav1.SetMetaDataAnnotation(&probe.ObjectMeta, rebootv1.RequestedAtAnnotation, "is a manager there?")
		err = in.client.Patch(ctx, probe, client.MergeFrom(&clusters[0]), client.DryRunAll, client.FieldOwner("reboot-cleanup"))
	} else {
		err = in.client.Create(ctx, &rebootv1.MachineReboot{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "cleanup-"},
			Spec:       rebootv1.MachineRebootSpec{MachineName: "is-a-manager-there"},
		}, client.DryRunAll)
	}
	var status apierrors.APIStatus
	switch {
	case err == nil || unserved(err):
	case strings.Contains(err.Error(), rebootv1.Group+`" denied the request`):
		return stillRuns("its webhook answers", stopProcess)
	case !errors.As(err, &status) || (apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot ")):
		return cannotTell(err)
	}
	return nil
}

// removeWebhooks leaves them to a manager that may return: they are what guards spec.override.
func (in *install) removeWebhooks(ctx context.Context, j *journal) {
	deployments := slices.DeleteFunc(pointers(in.deployments.Items), func(d *appsv1.Deployment) bool { return !d.DeletionTimestamp.IsZero() })
	for _, config := range in.webhooks {
		switch {
		case len(deployments) > 0:
			j.note(config, Kept, "it belongs to Deployment "+client.ObjectKeyFromObject(deployments[0]).String()+", which is only scaled down")
		case !j.everywhere():
			j.note(config, Kept, "it serves all Clusters, so only a run with -A alone deletes it")
		default:
			j.do(config, "delete it, since nothing answers it", func() error { return in.client.Delete(ctx, config) })
		}
	}
}
