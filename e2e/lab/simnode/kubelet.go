package simnode

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simhost"
)

const (
	tick           = 200 * time.Millisecond
	retryDelay     = time.Second
	requestTimeout = 20 * time.Second
	leaseInterval  = 3 * time.Second
	statusInterval = 5 * time.Second
	defaultMaxPods = 110
)

// kubelet speaks to the API server for one node. All its fields belong to one goroutine.
type kubelet struct {
	node   *Node
	spec   Spec
	client kubernetes.Interface
	view   *view
	stop   func()

	// registeredIn is the last boot in which the Node object was found or made.
	registeredIn        string
	reported            report
	reportedAt, leaseAt time.Time
	// required is the last value of RebootRequiredAnnotation that was acted on.
	required string
	// containers outlive a boot, like a container runtime's records.
	containers map[types.UID]*container
}

func (k *kubelet) start(ctx context.Context) {
	k.containers = map[types.UID]*container{}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	k.stop = func() {
		cancel()
		<-stopped
	}
	go func() {
		defer close(stopped)
		defer k.node.removeSystem()
		k.run(ctx)
	}()
}

func (k *kubelet) run(ctx context.Context) {
	for ctx.Err() == nil {
		pause := tick
		if err := k.step(ctx); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Simulated kubelet will try again", "node", k.node.Name)
			pause = retryDelay
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (k *kubelet) step(ctx context.Context) error {
	s := k.node.advance(k.view.canBoot(k.node.Name))
	process := simhost.Kubelet{Running: true, MaxPods: defaultMaxPods}
	if sys := k.node.system.Load(); sys != nil {
		if err := sys.follow(ctx, s); err != nil {
			return err
		}
		process = sys.Kubelet()
	}
	if !s.running() || !process.Running {
		return nil
	}
	if value := k.view.annotation(k.node.Name, RebootRequiredAnnotation); value != "" && value != k.required {
		k.required = value
		k.node.WriteFile(Sentinel, "")
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Pods come last, since one of them may end the boot.
	return errors.Join(k.reportStatus(ctx, s, process.MaxPods), k.renewLease(ctx), k.syncPods(ctx))
}
