package simnode

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// report is what a kubelet posts as soon as it changes, without waiting for the next heartbeat.
type report struct {
	bootID, kernel, operatingSystem string
	ready                           bool
	gpus, pods                      int64
}

func (k *kubelet) reportStatus(ctx context.Context, s state, maxPods int) error {
	r := report{bootID: s.bootID, kernel: s.kernel, operatingSystem: s.operatingSystem(), ready: s.ready(), gpus: s.gpus(), pods: int64(maxPods)}
	if r == k.reported && time.Since(k.reportedAt) < statusInterval {
		return nil
	}
	nodes := k.client.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, k.node.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		k.fill(node, r)
		_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		err = nil
		if s.RegisterWhileUp || k.registeredIn != s.bootID {
			_, err = nodes.Create(ctx, k.newNode(r), metav1.CreateOptions{})
		}
	}
	if err == nil {
		k.registeredIn, k.reported, k.reportedAt = s.bootID, r, time.Now()
	}
	return err
}

func (k *kubelet) newNode(r report) *corev1.Node {
	room := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("8"),
		corev1.ResourceMemory: resource.MustParse("32Gi"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   k.node.Name,
			Labels: map[string]string{corev1.LabelHostname: k.node.Name, corev1.LabelArchStable: runtime.GOARCH},
		},
		Spec:   corev1.NodeSpec{ProviderID: k.node.ProviderID},
		Status: corev1.NodeStatus{Capacity: room, Allocatable: room},
	}
	if k.spec.ControlPlane {
		node.Labels[controlPlaneRole] = ""
		node.Spec.Taints = []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
	}
	k.fill(node, r)
	return node
}

func (k *kubelet) fill(node *corev1.Node, r report) {
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelOSStable, r.operatingSystem)
	node.Status.NodeInfo = corev1.NodeSystemInfo{
		BootID:                  r.bootID,
		KernelVersion:           r.kernel,
		OperatingSystem:         r.operatingSystem,
		Architecture:            runtime.GOARCH,
		OSImage:                 "Simulated",
		KubeletVersion:          k.spec.KubeletVersion,
		ContainerRuntimeVersion: "simulated://1",
	}
	if node.Status.Capacity != nil {
		pods := *resource.NewQuantity(r.pods, resource.DecimalSI)
		node.Status.Capacity[corev1.ResourcePods], node.Status.Allocatable[corev1.ResourcePods] = pods, pods
	}
	// A kubelet goes on listing a device whose plugin is away, with none to give.
	if _, listed := node.Status.Capacity[GPU]; listed || r.gpus > 0 {
		amount := *resource.NewQuantity(r.gpus, resource.DecimalSI)
		node.Status.Capacity[GPU], node.Status.Allocatable[GPU] = amount, amount
	}
	if r.ready {
		setCondition(nodeCondition(node, corev1.NodeReady), corev1.ConditionTrue, "KubeletReady")
	} else {
		setCondition(nodeCondition(node, corev1.NodeReady), corev1.ConditionFalse, "KubeletNotReady")
	}
	// Pressure that a test has set stays, as there is no real memory or disk to say otherwise.
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		if condition := nodeCondition(node, pressure); condition.Status != corev1.ConditionTrue {
			setCondition(condition, corev1.ConditionFalse, "KubeletHasNoPressure")
		}
	}
}

// nodeCondition finds a condition, or adds it.
func nodeCondition(node *corev1.Node, kind corev1.NodeConditionType) *corev1.NodeCondition {
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
	if i < 0 {
		i = len(node.Status.Conditions)
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: kind})
	}
	return &node.Status.Conditions[i]
}

func setCondition(condition *corev1.NodeCondition, status corev1.ConditionStatus, reason string) {
	condition.LastHeartbeatTime = metav1.Now()
	if condition.Status != status {
		condition.LastTransitionTime = condition.LastHeartbeatTime
	}
	condition.Status, condition.Reason, condition.Message = status, reason, ""
}

func (k *kubelet) renewLease(ctx context.Context) error {
	if time.Since(k.leaseAt) < leaseInterval {
		return nil
	}
	now := metav1.NowMicro()
	leases := k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, now.UTC().Format(metav1.RFC3339Micro))
	_, err := leases.Patch(ctx, k.node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		_, err = leases.Create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: k.node.Name},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &k.node.Name, LeaseDurationSeconds: new(int32(40)), RenewTime: &now},
		}, metav1.CreateOptions{})
	}
	if err == nil {
		k.leaseAt = now.Time
	}
	return err
}
