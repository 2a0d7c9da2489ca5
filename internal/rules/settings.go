package rules

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Defaults, in seconds. They are not in the schema because policies merge field by field.
const (
	defaultDrainSeconds         = 1800
	defaultSignalSeconds        = 300
	defaultBootSeconds          = 1800
	defaultNodeChecksSeconds    = 900
	defaultClusterChecksSeconds = 1800
)

// Defaults that Settings leave open, for whoever knows the cluster or makes the pod.
const (
	// DefaultLoadBalancerWait covers the usual time for a cloud's load balancer to drop a target.
	DefaultLoadBalancerWait = 30 * time.Second
	// DefaultAutoscalerGrace matches the time after which the autoscaler removes an unneeded node.
	DefaultAutoscalerGrace = 10 * time.Minute
	// DefaultPriorityClass makes the kubelet admit a host pod on a node that is full or under pressure, which is
	// when a reboot is most wanted.
	DefaultPriorityClass = "system-node-critical"
)

// Settings say how a reboot is carried out.
type Settings struct {
	DrainTimeout, SignalTimeout, BootTimeout time.Duration
	// GracePeriodSeconds is nil for each pod's own.
	GracePeriodSeconds *int32
	// DrainedPods is nil for all.
	DrainedPods    labels.Selector
	SkipDrain      bool
	OnDrainTimeout rebootv1.DrainTimeoutAction
	// LoadBalancerSeconds and AutoscalerGraceSeconds are nil for defaults that depend on the cluster.
	LoadBalancerSeconds, AutoscalerGraceSeconds *int32
	HostPod                                     rebootv1.HostPod
	Hooks                                       map[Stage][]Hook
	Verify                                      Verify
	OnFailure                                   rebootv1.FailureAction
	AllowControlPlaneOutage                     bool

	// Method has every field set but Command.
	Method rebootv1.Method
	// Detection is nil if no policy turns it on.
	Detection *Detection
	// Origins names, by a field's path below spec, the policy whose value won. A field that none sets is absent.
	Origins map[string]string
}

// Verify says what must hold after the boot.
type Verify struct {
	NodeConditions                      []rebootv1.NodeConditionRequirement
	Allocatable, Workloads              bool
	Settle, NodeTimeout, ClusterTimeout time.Duration
}

// merge takes policies in the order of their names.
func merge(policies []*Policy) Settings {
	m := merger{policies: policies, origins: map[string]string{}}
	return Settings{
		// Giving up on a drain sooner puts the node back in service sooner; so does a short deadline.
		DrainTimeout:  seconds(pick(m, "timeouts.drainSeconds", func(p *Policy) *int32 { return timeouts(p).DrainSeconds }, smaller), defaultDrainSeconds),
		SignalTimeout: seconds(pick(m, "timeouts.signalSeconds", func(p *Policy) *int32 { return timeouts(p).SignalSeconds }, smaller), defaultSignalSeconds),
		// Waiting longer for a boot, or for a pod to end, harms nothing.
		BootTimeout:        seconds(pick(m, "timeouts.bootSeconds", func(p *Policy) *int32 { return timeouts(p).BootSeconds }, larger), defaultBootSeconds),
		GracePeriodSeconds: pick(m, "drain.gracePeriodSeconds", func(p *Policy) *int32 { return drain(p).GracePeriodSeconds }, larger),
		DrainedPods:        ptr.Deref(pick(m, "drain.podSelector", func(p *Policy) *labels.Selector { return p.drainedPods }, selectsAll), nil),
		SkipDrain:          ptr.Deref(pick(m, "drain.skip", func(p *Policy) *bool { return drain(p).Skip }, off), false),
		OnDrainTimeout: cmp.Or(pick(m, "drain.onTimeout", func(p *Policy) rebootv1.DrainTimeoutAction { return drain(p).OnTimeout },
			earlierOf(rebootv1.DrainRetry, rebootv1.DrainFail, rebootv1.DrainForce)), rebootv1.DrainRetry),
		LoadBalancerSeconds:    pick(m, "drain.loadBalancerSeconds", func(p *Policy) *int32 { return drain(p).LoadBalancerSeconds }, larger),
		AutoscalerGraceSeconds: pick(m, "drain.autoscalerGraceSeconds", func(p *Policy) *int32 { return drain(p).AutoscalerGraceSeconds }, larger),
		Method:                 m.method(),
		Detection:              m.detection(),
		HostPod:                m.hostPod(),
		Hooks:                  mergeHooks(policies),
		Verify:                 m.verify(),
		OnFailure: cmp.Or(pick(m, "onFailure", func(p *Policy) rebootv1.FailureAction { return p.Spec.OnFailure },
			earlierOf(rebootv1.FailureHold, rebootv1.FailureHandBack, rebootv1.FailureReplace)), rebootv1.FailureHold),
		AllowControlPlaneOutage: ptr.Deref(pick(m, "allowControlPlaneOutage", func(p *Policy) *bool { return p.Spec.AllowControlPlaneOutage }, off), false),
		Origins:                 m.origins,
	}
}

func (m merger) verify() Verify {
	merged := Verify{
		Allocatable:    ptr.Deref(pick(m, "verify.allocatable", func(p *Policy) *bool { return verify(p).Allocatable }, on), true),
		Workloads:      ptr.Deref(pick(m, "verify.workloads", func(p *Policy) *bool { return verify(p).Workloads }, on), true),
		Settle:         seconds(pick(m, "verify.settleSeconds", func(p *Policy) *int32 { return verify(p).SettleSeconds }, larger), 0),
		NodeTimeout:    seconds(pick(m, "timeouts.nodeChecksSeconds", func(p *Policy) *int32 { return timeouts(p).NodeChecksSeconds }, larger), defaultNodeChecksSeconds),
		ClusterTimeout: seconds(pick(m, "timeouts.clusterChecksSeconds", func(p *Policy) *int32 { return timeouts(p).ClusterChecksSeconds }, larger), defaultClusterChecksSeconds),
	}
	for _, p := range m.policies {
		merged.NodeConditions = append(merged.NodeConditions, verify(p).NodeConditions...)
	}
	return merged
}

func (m merger) hostPod() rebootv1.HostPod {
	return rebootv1.HostPod{
		Image:             pick(m, "hostPod.image", func(p *Policy) string { return hostPod(p).Image }, nil),
		ImagePullSecrets:  pickList(m, "hostPod.imagePullSecrets", func(p *Policy) []corev1.LocalObjectReference { return hostPod(p).ImagePullSecrets }),
		PriorityClassName: pick(m, "hostPod.priorityClassName", func(p *Policy) string { return hostPod(p).PriorityClassName }, nil),
		Resources:         pick(m, "hostPod.resources", func(p *Policy) *corev1.ResourceRequirements { return hostPod(p).Resources }, nil),
	}
}

func verify(p *Policy) rebootv1.Verify     { return ptr.Deref(p.Spec.Verify, rebootv1.Verify{}) }
func timeouts(p *Policy) rebootv1.Timeouts { return ptr.Deref(p.Spec.Timeouts, rebootv1.Timeouts{}) }
func drain(p *Policy) rebootv1.Drain       { return ptr.Deref(p.Spec.Drain, rebootv1.Drain{}) }
func hostPod(p *Policy) rebootv1.HostPod   { return ptr.Deref(p.Spec.HostPod, rebootv1.HostPod{}) }

func seconds(value *int32, fallback int32) time.Duration {
	return time.Duration(ptr.Deref(value, fallback)) * time.Second
}
