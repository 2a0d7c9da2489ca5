package metal3

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// rebootAnnotation asks for one power cycle. With a suffix it would hold the host off for as long as we were away.
const rebootAnnotation = "reboot.metal3.io"

// arguments are the value of rebootAnnotation.
type arguments struct {
	Mode string `json:"mode"`
	// OrderOf tells our annotation from one that someone sets after ours was consumed. The operator ignores it.
	OrderOf string `json:"orderOf"`
}

// Order asks for one power cycle of a host that Of returned, unless the host has changed since. The name
// is a label value that stands for the request.
func (h Hosts) Order(ctx context.Context, host *BareMetalHost, name string, order stored.Order, mode rebootv1.PowerOffMode) error {
	args := arguments{Mode: "soft", OrderOf: name}
	if mode == rebootv1.PowerOffHard {
		args.Mode = "hard"
	}
	value, err := json.Marshal(args)
	if err != nil {
		return err
	}
	ordered := host.DeepCopy()
	metav1.SetMetaDataAnnotation(&ordered.ObjectMeta, rebootAnnotation, string(value))
	metav1.SetMetaDataLabel(&ordered.ObjectMeta, rebootv1.OrderOfLabel, name)
	order.WriteTo(&ordered.ObjectMeta)
	return h.patch(ctx, host, ordered)
}

// Ordered returns the host that carries a request's order, or nil if none does.
func (h Hosts) Ordered(ctx context.Context, namespace, name string) (*BareMetalHost, error) {
	var hosts BareMetalHostList
	err := h.Live.List(ctx, &hosts, client.InNamespace(namespace), client.MatchingLabels{rebootv1.OrderOfLabel: name})
	// A kind that was removed after its first use gives a 404.
	if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("listing BareMetalHosts: %w", err)
	}
	if len(hosts.Items) == 0 {
		return nil, nil
	}
	return &hosts.Items[0], nil
}

// Waiting reports whether the operator has yet to consume our order. It does so once it sees the host off,
// so a host that is waiting may already be shutting down.
func (h *BareMetalHost) Waiting() bool {
	var args arguments
	err := json.Unmarshal([]byte(h.Annotations[rebootAnnotation]), &args)
	return err == nil && args.OrderOf != "" && args.OrderOf == h.Labels[rebootv1.OrderOfLabel]
}

// Retract removes all that Order left on a host, unless the host has changed since it was read. It does not
// stop a shutdown that the operator has begun, after which the operator switches the host on again.
func (h Hosts) Retract(ctx context.Context, host *BareMetalHost) error {
	cleared := host.DeepCopy()
	if host.Waiting() {
		delete(cleared.Annotations, rebootAnnotation)
	}
	delete(cleared.Annotations, rebootv1.OrderAnnotation)
	delete(cleared.Labels, rebootv1.OrderOfLabel)
	return client.IgnoreNotFound(h.patch(ctx, host, cleared))
}

func (h Hosts) patch(ctx context.Context, old, changed *BareMetalHost) error {
	if err := h.Client.Patch(ctx, changed, locked.On(old)); err != nil {
		return fmt.Errorf("patching BareMetalHost %s: %w", old.Name, err)
	}
	return nil
}
