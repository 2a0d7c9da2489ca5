package cleanup

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const withdrawOrder = "withdraw the order to reboot"

// carriers returns all that holds an order for a Machine.
func (c *cluster) carriers(m *member) []client.Object {
	var carriers []client.Object
	for _, node := range m.nodes {
		for _, pod := range c.pods {
			if pod.Spec.NodeName == node.Name && pod.Labels[rebootv1.HostPodLabel] == rebootv1.HostPodReboot {
				carriers = append(carriers, pod)
			}
		}
		if marks.AnnouncedBy(node) != "" {
			carriers = append(carriers, node)
		}
	}
	for _, host := range c.found.hosts {
		if m.hasHost(host) {
			carriers = append(carriers, host)
		}
	}
	return carriers
}

func (m *member) hasHost(host *metal3.BareMetalHost) bool {
	return host.Namespace == m.machine.Namespace && (host.Spec.ConsumerRef.Name == m.machine.Spec.InfrastructureRef.Name ||
		host.Labels[rebootv1.OrderOfLabel] == lifecycle.PodName(stored.OrderOf(host).Reboot, m.machine.Name))
}

func (c *cluster) hasHost(host *metal3.BareMetalHost) bool {
	return slices.ContainsFunc(c.members, func(m *member) bool { return m.hasHost(host) })
}

// withdraw takes back a Machine's orders, and reports whether none is left. An order that no record knows of is
// noted on the Machine first, since the next run must still know that it may have been acted on.
func (c *cluster) withdraw(ctx context.Context, m *member) bool {
	recorded := slices.ContainsFunc(m.records, func(r *rebootv1.MachineReboot) bool { return r.Phase().Issued() })
	done := true
	for _, carrier := range c.carriers(m) {
		order := stored.OrderOf(carrier)
		if !recorded && !c.edit(ctx, c.management, m.machine, func() []string { order.WriteTo(&m.machine.ObjectMeta); return nil }) {
			return false
		}
		switch carrier := carrier.(type) {
		case *corev1.Pod:
			done = c.deletePod(ctx, carrier) && done
		case *corev1.Node:
			done = c.unannounce(ctx, carrier) && done
		case *metal3.BareMetalHost:
			done = c.retract(ctx, c.management, carrier) && done
		}
	}
	return done
}

func (c *cluster) deletePod(ctx context.Context, pod *corev1.Pod) bool {
	what := "delete it"
	if pod.Labels[rebootv1.HostPodLabel] == rebootv1.HostPodReboot {
		what += ", to " + withdrawOrder
	}
	c.pods = slices.DeleteFunc(slices.Clone(c.pods), func(other *corev1.Pod) bool { return other == pod })
	return c.do(pod, what, func() error { return hostpod.Delete(ctx, c.workload, pod) })
}

func (c *cluster) unannounce(ctx context.Context, node *corev1.Node) bool {
	return c.editStatus(ctx, c.workload, node, func() []string {
		marks.Unannounce(node)
		return []string{withdrawOrder}
	})
}

func (j *journal) retract(ctx context.Context, c client.Client, host *metal3.BareMetalHost) bool {
	return j.do(host, withdrawOrder, func() error {
		return retry.RetryOnConflict(retries, func() error {
			fresh := &metal3.BareMetalHost{}
			if err := c.Get(ctx, client.ObjectKeyFromObject(host), fresh); err != nil {
				return err
			}
			return metal3.Hosts{Client: c, Live: c}.Retract(ctx, fresh)
		})
	})
}
