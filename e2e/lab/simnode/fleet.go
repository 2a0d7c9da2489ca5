package simnode

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Fleet is the simulated nodes of one cluster.
type Fleet struct {
	Log
	// Dir is where nodes keep the files that profiles change. Empty means the temporary directory.
	Dir string

	cluster string
	client  kubernetes.Interface
	view    *view

	mu       sync.Mutex
	kubelets map[string]*kubelet
	// ctx bounds the kubelets, which outlive the calls that add them.
	ctx  context.Context
	stop context.CancelFunc
}

// NewFleet returns a fleet with no nodes, which runs until Stop or the end of ctx.
// Its nodes run no pods and do not boot again until Connect is called.
func NewFleet(ctx context.Context, cluster string, config *rest.Config) (*Fleet, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "kubelet"
	config.ContentType = "application/vnd.kubernetes.protobuf"
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	f := &Fleet{cluster: cluster, client: client, view: &view{client: client}, kubelets: map[string]*kubelet{}}
	f.ctx, f.stop = context.WithCancel(ctx)
	return f, nil
}

// Connect watches the API server afresh. Calling it again after an outage saves the back-off.
func (f *Fleet) Connect() { f.view.connect(f.ctx) }

// Add powers on a new node, or returns the one that has this name.
func (f *Fleet) Add(spec Spec) *Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	if k, exists := f.kubelets[spec.Name]; exists {
		return k.node
	}
	node := &Node{
		Name:       spec.Name,
		ProviderID: spec.Behavior.providerID(f.cluster, spec.Name),
		log:        &f.Log,
		dir:        f.Dir,
		state: state{
			Behavior: spec.Behavior, power: up, since: time.Now(), madeAt: time.Now(),
			bootID: newBootID(), kernel: cmp.Or(spec.Behavior.BootKernel, DefaultKernel),
		},
	}
	node.disk = newDisk(node.state.kernel)
	k := &kubelet{node: node, spec: spec, client: f.client, view: f.view}
	k.start(f.ctx)
	f.kubelets[spec.Name] = k
	return node
}

// Remove destroys a node. Its Node object stays, as with a real machine.
func (f *Fleet) Remove(name string) {
	f.mu.Lock()
	k, exists := f.kubelets[name]
	delete(f.kubelets, name)
	f.mu.Unlock()
	if exists {
		k.stop()
	}
}

// Node returns the node of this name, or nil.
func (f *Fleet) Node(name string) *Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	if k, exists := f.kubelets[name]; exists {
		return k.node
	}
	return nil
}

// Nodes returns all nodes, sorted by name.
func (f *Fleet) Nodes() []*Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	var nodes []*Node
	for _, name := range slices.Sorted(maps.Keys(f.kubelets)) {
		nodes = append(nodes, f.kubelets[name].node)
	}
	return nodes
}

// Stop destroys all nodes.
func (f *Fleet) Stop() {
	f.stop()
	for _, node := range f.Nodes() {
		f.Remove(node.Name)
	}
}

func isNever(annotations map[string]string, key string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations[key]), Never)
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
