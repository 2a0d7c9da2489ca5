package provider

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
)

const (
	// RebootAnnotation asks the operator for a power cycle. With a suffix, it holds the host off.
	RebootAnnotation = "reboot.metal3.io"
	// StalledAnnotation on a BareMetalHost keeps the operator away from it, as if it were down or busy. Unlike
	// Metal3's own pause, it means nothing to the add-on.
	StalledAnnotation = "lab.reboot.cluster.x-k8s.io/operator-stalled"

	// A soft power-off takes shutdownTime or, if the node is hung, softTimeout. Metal3 allows three minutes.
	shutdownTime = 500 * time.Millisecond
	softTimeout  = 3 * time.Second
)

// offTimes has, for each host that is off or shutting down, when its power goes.
type offTimes map[types.UID]time.Time

// operator manages power in the Bare Metal Operator's order: it switches a host off, reports that, removes the
// plain reboot annotation, and only then switches it on. A shutdown that has begun is never called off.
//
// A node that a spec has switched off behind its back stands for one that hangs with its power on.
type operator struct {
	client.Client
	live     client.Reader
	hardware Hardware

	mu    sync.Mutex
	offAt offTimes
}

func (o *operator) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	host := &metal3.BareMetalHost{}
	if err := o.live.Get(ctx, request.NamespacedName, host); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	node := o.hardware.Node(client.ObjectKey{Namespace: host.Namespace, Name: host.Labels[clusterv1.ClusterNameLabel]}, host.Name)
	if node == nil || !managed(host) {
		return ctrl.Result{}, nil
	}
	return o.step(ctx, host, node)
}

func managed(host *metal3.BareMetalHost) bool {
	for _, key := range []string{StalledAnnotation, "baremetalhost.metal3.io/paused", "baremetalhost.metal3.io/detached"} {
		if metav1.HasAnnotation(host.ObjectMeta, key) {
			return false
		}
	}
	return host.Status.Provisioning.State == "provisioned"
}

// step does one thing. Each write brings the next.
func (o *operator) step(ctx context.Context, host *metal3.BareMetalHost, node *simnode.Node) (ctrl.Result, error) {
	offAt, off := o.offAt[host.UID]
	if left := time.Until(offAt); off && left > 0 {
		return ctrl.Result{RequeueAfter: left}, nil
	}
	if off {
		node.PowerOff()
	}
	wantOff, hard := wishOf(host)
	switch {
	case host.Status.PoweredOn == off:
		from := client.MergeFrom(host.DeepCopy())
		host.Status.PoweredOn = !off
		return ctrl.Result{}, o.Status().Patch(ctx, host, from)
	case off && metav1.HasAnnotation(host.ObjectMeta, RebootAnnotation):
		return ctrl.Result{}, patch(ctx, o, host, func() { delete(host.Annotations, RebootAnnotation) })
	case off == wantOff:
		return ctrl.Result{}, nil
	case off:
		delete(o.offAt, host.UID)
		node.PowerOn()
	case hard:
		o.offAt[host.UID] = time.Now()
	case node.Up():
		o.offAt[host.UID] = time.Now().Add(shutdownTime)
	default:
		o.offAt[host.UID] = time.Now().Add(softTimeout)
	}
	return o.step(ctx, host, node)
}

// wishOf reads all reboot annotations. One hard one wins, and one that cannot be read is soft.
func wishOf(host *metal3.BareMetalHost) (off, hard bool) {
	for key, value := range host.Annotations {
		if prefix, _, _ := strings.Cut(key, "/"); prefix == RebootAnnotation {
			var arguments struct{ Mode string }
			off, hard = true, hard || json.Unmarshal([]byte(value), &arguments) == nil && arguments.Mode == "hard"
		}
	}
	return off || !host.Spec.Online, hard
}
