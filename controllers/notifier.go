package controllers

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// stallPeriod is how often the caches are searched for Machines that stand still, which no event announces.
const stallPeriod = 5 * time.Second

// notifier sends the policies' notifications. It only watches what the other controllers write, so it cannot hold
// them up, and tells nothing that was not stored.
type notifier struct {
	*env
	outbox  *notify.Outbox
	elected <-chan struct{}
	stalls  map[client.ObjectKey]*notify.Stalls
}

func setupNotifier(ctx context.Context, mgr ctrl.Manager, e *env) error {
	if e.ForbidNotifications {
		return nil
	}
	notify.BoundDefaultClient()
	n := &notifier{env: e, elected: mgr.Elected()}
	n.outbox = &notify.Outbox{Secrets: e.live, Retries: notify.Retries, Report: n.account}
	records, err := mgr.GetCache().GetInformer(ctx, &rebootv1.MachineReboot{})
	if err != nil {
		return err
	}
	// A record that appears is no news: it is Pending, or has been moved or restored.
	_, err = records.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		UpdateFunc: func(before, after any) { n.changed(ctx, recordIn(before), recordIn(after)) },
		DeleteFunc: func(before any) { n.changed(ctx, recordIn(before), nil) },
	})
	if err != nil {
		return err
	}
	machines, err := mgr.GetCache().GetInformer(ctx, &clusterv1.Machine{})
	if err != nil {
		return err
	}
	_, err = machines.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		old, _ := before.(*clusterv1.Machine)
		machine, _ := after.(*clusterv1.Machine)
		n.updated(ctx, old, machine)
	}})
	if err != nil {
		return err
	}
	return mgr.Add(n)
}

func recordIn(event any) *rebootv1.MachineReboot {
	if missed, ok := event.(toolscache.DeletedFinalStateUnknown); ok {
		event = missed.Obj
	}
	record, _ := event.(*rebootv1.MachineReboot)
	return record
}

func (n *notifier) leads() bool {
	select {
	case <-n.elected:
		return true
	default:
		return false
	}
}

func (n *notifier) updated(ctx context.Context, before, after *clusterv1.Machine) {
	notice, news := notify.OfUpdate(before, after, time.Now())
	if !news || !n.leads() {
		return
	}
	if cluster := n.clusterOf(ctx, notice); cluster != nil {
		n.post(ctx, notice, func(policy *rules.Policy) bool { return policy.Selects(cluster, after) })
	}
}

// clusterOf returns nil unless the Cluster is ours.
func (n *notifier) clusterOf(ctx context.Context, notice notify.Notice) *clusterv1.Cluster {
	cluster, err := snapshot.Get[clusterv1.Cluster](ctx, n.client, notice.Namespace, notice.Cluster)
	if err != nil || cluster == nil || !n.Workloads.Ours(cluster) {
		return nil
	}
	return cluster
}

func (n *notifier) changed(ctx context.Context, before, after *rebootv1.MachineReboot) {
	if !n.leads() || before == nil || (after != nil && before.Phase() == after.Phase()) {
		return
	}
	notice, news := notify.OfChange(before, after, time.Now())
	if !news {
		return
	}
	// A move pauses the Cluster before it deletes the records, which go on elsewhere.
	if cluster := n.clusterOf(ctx, notice); cluster == nil || (after == nil && admission.Paused(cluster, nil) != "") {
		return
	}

	// The record's own list serves even when the Machine is gone.
	progress, _ := stored.ProgressOf(before)
	if after != nil {
		progress, _ = stored.ProgressOf(after)
	}
	n.post(ctx, notice, func(policy *rules.Policy) bool { return slices.Contains(progress.Policies, policy.Name) })
}

// post tells each receiver of the policies that apply once.
func (n *notifier) post(ctx context.Context, notice notify.Notice, applies func(*rules.Policy) bool) {
	posted := map[string]bool{}
	for _, policy := range n.notifying(ctx, notice.Namespace) {
		for _, receiver := range policy.Spec.Notifications {
			if secret := receiver.SecretRef.Name; !posted[secret] && applies(policy) && notify.Wants(receiver, notice.Event) {
				posted[secret] = true
				n.outbox.Post(ctx, notify.Letter{Notice: notice, Policy: policy.RebootPolicy, Secret: secret})
			}
		}
	}
}

// notifying returns the policies that have receivers, of a namespace or of all.
func (n *notifier) notifying(ctx context.Context, namespace string) []*rules.Policy {
	var all rebootv1.RebootPolicyList
	n.listFromCache(ctx, &all, namespace)
	var policies []*rules.Policy
	for i := range all.Items {
		if len(all.Items[i].Spec.Notifications) > 0 {
			policy, _ := rules.Compile(&all.Items[i])
			policies = append(policies, policy)
		}
	}
	return policies
}

// Start looks for blocked Machines for as long as this manager leads.
func (n *notifier) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, n.findStalls, stallPeriod)
	return nil
}

func (n *notifier) findStalls(ctx context.Context) {
	byNamespace := map[string][]*rules.Policy{}
	for _, policy := range n.notifying(ctx, "") {
		byNamespace[policy.Namespace] = append(byNamespace[policy.Namespace], policy)
	}
	stalls := map[client.ObjectKey]*notify.Stalls{}
	for namespace, policies := range byNamespace {
		for _, state := range n.statesIn(ctx, namespace) {
			key := client.ObjectKeyFromObject(state.Cluster)
			if stalls[key] = n.stalls[key]; stalls[key] == nil {
				stalls[key] = &notify.Stalls{}
			}
			state.Policies = policies
			for _, letter := range stalls[key].Look(*state, time.Now()) {
				n.outbox.Post(ctx, letter)
			}
		}
	}
	n.stalls = stalls
}

func (n *notifier) statesIn(ctx context.Context, namespace string) map[string]*notify.ClusterState {
	var clusters clusterv1.ClusterList
	var machines clusterv1.MachineList
	var records rebootv1.MachineRebootList
	for _, list := range []client.ObjectList{&clusters, &machines, &records} {
		n.listFromCache(ctx, list, namespace)
	}
	states := map[string]*notify.ClusterState{}
	for i := range clusters.Items {
		if cluster := &clusters.Items[i]; n.Workloads.Ours(cluster) {
			states[cluster.Name] = &notify.ClusterState{Cluster: cluster}
		}
	}
	for i := range machines.Items {
		if state := states[machines.Items[i].Spec.ClusterName]; state != nil {
			state.Machines = append(state.Machines, &machines.Items[i])
		}
	}
	for i := range records.Items {
		if state := states[clusterNameOf(&records.Items[i])]; state != nil {
			state.Reboots = append(state.Reboots, &records.Items[i])
		}
	}
	return states
}

func (n *notifier) account(letter notify.Letter, result notify.Result, err error) {
	n.Metrics.Notified(client.ObjectKey{Namespace: letter.Namespace, Name: letter.Cluster}, result)
	if err == nil {
		return
	}
	n.publish(ctrl.LoggerInto(context.Background(), ctrl.Log.WithName("notifier").WithValues("event", letter.Event)), letter.Policy, notifyAction,
		lifecycle.Event{Warning: true, Reason: "NotificationFailed", Message: "Could not notify the receiver " + letter.Secret + ": " + err.Error()})
}
