package simnode

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const byNode = "node"

// view is the one watch on Nodes and Pods that all kubelets of a cluster share.
type view struct {
	client kubernetes.Interface

	mu          sync.Mutex
	nodes, pods cache.SharedIndexInformer
	disconnect  context.CancelFunc
}

func (v *view) connect(ctx context.Context) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.disconnect != nil {
		v.disconnect()
	}
	ctx, v.disconnect = context.WithCancel(ctx)
	v.nodes = coreinformers.NewNodeInformer(v.client, 0, nil)
	v.pods = coreinformers.NewPodInformer(v.client, metav1.NamespaceAll, 0, cache.Indexers{byNode: nodeOfPod})
	go v.nodes.RunWithContext(ctx)
	go v.pods.RunWithContext(ctx)
}

func nodeOfPod(item any) ([]string, error) {
	if pod, ok := item.(*corev1.Pod); ok {
		return []string{pod.Spec.NodeName}, nil
	}
	return nil, nil
}

// canBoot is false until the Nodes are known, since one of them may be marked never to boot.
func (v *view) canBoot(name string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.nodes == nil || !v.nodes.HasSynced() {
		return false
	}
	item, _, _ := v.nodes.GetStore().GetByKey(name)
	node, exists := item.(*corev1.Node)
	return !exists || !isNever(node.Annotations, BootAnnotation)
}

// annotation gives "" if the Node lacks it, or is not known.
func (v *view) annotation(name, key string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.nodes == nil {
		return ""
	}
	item, _, _ := v.nodes.GetStore().GetByKey(name)
	if node, exists := item.(*corev1.Node); exists {
		return node.Annotations[key]
	}
	return ""
}

// podsOn returns shared objects, which must not be changed.
func (v *view) podsOn(node string) []*corev1.Pod {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.pods == nil {
		return nil
	}
	items, _ := v.pods.GetIndexer().ByIndex(byNode, node) // It fails only for an unknown index.
	pods := make([]*corev1.Pod, 0, len(items))
	for _, item := range items {
		if pod, ok := item.(*corev1.Pod); ok {
			pods = append(pods, pod)
		}
	}
	return pods
}
