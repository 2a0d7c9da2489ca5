package cleanup

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/sources"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// readSources finds the Secrets and ConfigMaps on which the manager has put the label for a move.
func readSources(ctx context.Context, c client.Reader, namespace string) ([]client.Object, error) {
	var secrets corev1.SecretList
	var configMaps corev1.ConfigMapList
	for _, list := range []client.ObjectList{&secrets, &configMaps} {
		if err := c.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{sources.MoveLabel: rebootv1.ShieldValue}); err != nil {
			return nil, management.Cure(err)
		}
	}
	var all []client.Object
	for _, secret := range pointers(secrets.Items) {
		all = append(all, secret)
	}
	for _, configMap := range pointers(configMaps.Items) {
		all = append(all, configMap)
	}
	return all, nil
}

// releaseProfiles takes the manager's marks off HostProfiles and their sources.
func (j *journal) releaseProfiles(ctx context.Context, c client.Client, found *objects) {
	for _, profile := range pointers(found.Profiles) {
		marked := controllerutil.ContainsFinalizer(profile, rebootv1.RestoreFinalizer) || (j.Forget && metav1.HasAnnotation(profile.ObjectMeta, rebootv1.RolloutAnnotation))
		if !marked || !j.mayRelease(profile, found) {
			continue
		}
		j.edit(ctx, c, profile, func() []string {
			if j.Forget {
				delete(profile.Annotations, rebootv1.RolloutAnnotation)
			}
			return saying(controllerutil.RemoveFinalizer(profile, rebootv1.RestoreFinalizer), "remove finalizer "+rebootv1.RestoreFinalizer)
		})
	}
	for _, source := range found.sources {
		if j.mayRelease(source, found) {
			j.edit(ctx, c, source, func() []string {
				if labels := source.GetLabels(); labels[sources.MoveLabel] == rebootv1.ShieldValue {
					delete(labels, sources.MoveLabel)
				}
				return nil
			})
		}
	}
}

// mayRelease says why not, for an object that serves all Clusters of its namespace.
func (j *journal) mayRelease(object client.Object, found *objects) bool {
	moving := slices.ContainsFunc(pointers(found.Clusters), func(cluster *clusterv1.Cluster) bool {
		return cluster.Namespace == object.GetNamespace() && admission.Paused(cluster, nil) != ""
	})
	switch {
	case !j.Scope.AllClusters():
		j.note(object, Kept, "it serves all Clusters of its namespace, so only a run without --cluster-name and --cluster-selector takes the add-on's marks off it")
	case moving && !j.Force:
		j.note(object, Left, "a Cluster of its namespace is paused, as in a move, which needs the add-on's marks on it. Run again once none is paused")
	default:
		return true
	}
	return false
}

// noteHosts says what no cleanup can take back.
func (c *cluster) noteHosts() {
	var changed []string
	for _, m := range c.members {
		if state, err := stored.HostStateOf(m.machine); err != nil || len(state.Applied.Revisions) > 0 || (state.Update != nil && len(state.Update.Target.Revisions) > 0) {
			changed = append(changed, m.machine.Name)
		}
	}
	if len(changed) > 0 {
		c.note(&clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: c.key.Name}}, Kept, "what HostProfiles have put on the hosts of "+prose.Names(changed)+
			" stays, as do their Nodes' labels and taints. To have it put back, delete the profiles while the add-on is installed, and wait until they are gone")
	}
}

// updatePod returns the pod of the Machine's update, if that is still there.
func (c *cluster) updatePod(m *member) *corev1.Pod {
	state, _ := stored.HostStateOf(m.machine)
	for _, pod := range c.pods {
		if job := stored.ProfileJobOf(pod); state.Update != nil && job.Machine == m.machine.Name && job.ID == state.Update.ID {
			return pod
		}
	}
	return nil
}

func wordOf(pod *corev1.Pod) lifecycle.UpdatePod {
	if pod == nil {
		return lifecycle.UpdatePod{}
	}
	report, reported := hostpod.ProfileReport(pod)
	return lifecycle.UpdatePod{Working: !reported && !health.PodFinished(pod), Report: report}
}

// sparesPod keeps a helper from being killed in mid-update, and its report for the run that releases the Machine.
func (c *cluster) sparesPod(pod *corev1.Pod) bool {
	i := slices.IndexFunc(c.members, func(m *member) bool { return m.pod == pod })
	switch {
	case i < 0:
		return false
	case c.members[i].stays:
		return true
	case wordOf(pod).Working && !c.Force:
		c.note(pod, Left, "it is updating the host of Machine "+c.members[i].machine.Name+". Run again once it has ended")
		return true
	}
	return false
}

// deleteOrders removes the Secrets of profile pods, which hold the files' content, but for those of some pods.
func (c *cluster) deleteOrders(ctx context.Context, spared []*corev1.Pod) {
	var secrets corev1.SecretList
	if err := c.workload.List(ctx, &secrets, client.InNamespace(rebootv1.HostNamespace), client.MatchingLabels{rebootv1.HostPodLabel: rebootv1.HostPodProfile}); err != nil {
		c.outcome(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: rebootv1.HostNamespace, Name: "*"}}, "list the Secrets of profile pods", err)
		return
	}
	for _, secret := range pointers(secrets.Items) {
		if !slices.ContainsFunc(spared, func(pod *corev1.Pod) bool {
			return slices.ContainsFunc(secret.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == pod.UID })
		}) {
			c.do(secret, "delete it", func() error { return c.workload.Delete(ctx, secret) })
		}
	}
}
