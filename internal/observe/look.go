package observe

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

const (
	listTimeout   = 10 * time.Second
	parallelLists = 4
	pageSize      = 500
	// maxPods bounds the memory of one look.
	maxPods = 50000
	// Beyond so many budgets in a namespace, one list of all its pods is cheaper than one for each.
	listsPerNamespace = 3
)

// Peek observes a cluster now, and keeps nothing of it.
func (o *Observer) Peek(ctx context.Context, cluster client.ObjectKey, needs admission.Needs) admission.Observations {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	l := &look{observer: o, cluster: cluster, pods: map[types.UID]corev1.Pod{}}
	closed := make([]string, len(needs.Policies))
	seen := admission.Observations{Policies: map[string]admission.PolicyObservation{}}

	var all sync.WaitGroup
	for i, policy := range needs.Policies {
		all.Go(func() { closed[i] = cmp.Or(o.Gates.Check(ctx, cluster, policy.RebootPolicy), l.podGates(ctx, policy)) })
	}
	if needs.Budgets {
		var err error
		if seen.Budgets, err = l.budgets(ctx); err != nil {
			seen.BudgetsError = prose.Failure(err)
		}
	}
	all.Wait()

	for i, policy := range needs.Policies {
		seen.Policies[policy.Name] = admission.PolicyObservation{Version: admission.PolicyVersion(policy.RebootPolicy), Closed: closed[i]}
	}
	for _, pod := range l.pods {
		seen.Pods = append(seen.Pods, pod)
	}
	return seen
}

// look collects the pods of one round, each once.
type look struct {
	observer *Observer
	cluster  client.ObjectKey

	mutex sync.Mutex
	pods  map[types.UID]corev1.Pod
}

func (l *look) podGates(ctx context.Context, policy *rules.Policy) string {
	for _, gate := range policy.PodGates {
		namespaces := gate.Namespaces
		if namespaces == nil {
			namespaces = []string{metav1.NamespaceAll}
		}
		for _, namespace := range namespaces {
			if err := l.listPods(ctx, namespace, gate.Labels); err != nil {
				return "A pods gate of RebootPolicy " + policy.Name + " is closed, because pods cannot be read: " + prose.Failure(err)
			}
		}
	}
	return ""
}

func (l *look) budgets(ctx context.Context) ([]policyv1.PodDisruptionBudget, error) {
	var budgets policyv1.PodDisruptionBudgetList
	if err := l.list(ctx, &budgets); err != nil {
		return nil, err
	}
	selectors := map[string][]labels.Selector{}
	for i := range budgets.Items {
		pdb := &budgets.Items[i]
		pdb.ObjectMeta = metav1.ObjectMeta{Namespace: pdb.Namespace, Name: pdb.Name}
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil && pdb.Spec.Selector != nil {
			selectors[pdb.Namespace] = append(selectors[pdb.Namespace], selector)
		}
	}

	var lists errgroup.Group
	lists.SetLimit(parallelLists)
	for namespace, own := range selectors {
		if len(own) > listsPerNamespace {
			own = []labels.Selector{labels.Everything()}
		}
		for _, selector := range own {
			lists.Go(func() error { return l.listPods(ctx, namespace, selector) })
		}
	}
	return budgets.Items, lists.Wait()
}

func (l *look) listPods(ctx context.Context, namespace string, selector labels.Selector) error {
	for next, more := "", true; more; more = next != "" {
		var page corev1.PodList
		err := l.list(ctx, &page, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector}, client.Limit(pageSize), client.Continue(next))
		if err != nil {
			return err
		}
		if err := l.keep(page.Items); err != nil {
			return err
		}
		next = page.Continue
	}
	return nil
}

// keep strips pods down to what admission reads.
func (l *look) keep(pods []corev1.Pod) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for i := range pods {
		pod := &pods[i]
		if pod.Spec.NodeName == "" || health.PodFinished(pod) {
			continue
		}
		kept := corev1.Pod{Spec: corev1.PodSpec{NodeName: pod.Spec.NodeName}, ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels, OwnerReferences: pod.OwnerReferences, DeletionTimestamp: pod.DeletionTimestamp,
		}}
		if health.PodReady(pod) {
			kept.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		l.pods[pod.UID] = kept
	}
	if len(l.pods) > maxPods {
		return fmt.Errorf("pods gates and PodDisruptionBudgets select more than %d pods", maxPods)
	}
	return nil
}

func (l *look) list(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	live, err := l.observer.Workloads.GetUncachedClient(ctx, l.cluster)
	if err != nil {
		return err
	}
	return live.List(ctx, list, options...)
}
