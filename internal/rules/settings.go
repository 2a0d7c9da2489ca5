package rules

import (
	"cmp"
	"slices"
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
}

// Verify says what must hold after the boot.
type Verify struct {
	NodeConditions                      []rebootv1.NodeConditionRequirement
	Allocatable, Workloads              bool
	Settle, NodeTimeout, ClusterTimeout time.Duration
}

// merge takes policies in the order of their names.
func merge(policies []*Policy) Settings {
	return Settings{
		// Giving up on a drain sooner puts the node back in service sooner; so does a short deadline.
		DrainTimeout:  seconds(pick(policies, func(p *Policy) *int32 { return timeouts(p).DrainSeconds }, smaller), defaultDrainSeconds),
		SignalTimeout: seconds(pick(policies, func(p *Policy) *int32 { return timeouts(p).SignalSeconds }, smaller), defaultSignalSeconds),
		// Waiting longer for a boot, or for a pod to end, harms nothing.
		BootTimeout:        seconds(pick(policies, func(p *Policy) *int32 { return timeouts(p).BootSeconds }, larger), defaultBootSeconds),
		GracePeriodSeconds: pick(policies, func(p *Policy) *int32 { return drain(p).GracePeriodSeconds }, larger),
		DrainedPods:        ptr.Deref(pick(policies, func(p *Policy) *labels.Selector { return p.drainedPods }, selectsAll), nil),
		SkipDrain:          ptr.Deref(pick(policies, func(p *Policy) *bool { return drain(p).Skip }, off), false),
		OnDrainTimeout: cmp.Or(pick(policies, func(p *Policy) rebootv1.DrainTimeoutAction { return drain(p).OnTimeout },
			earlierOf(rebootv1.DrainRetry, rebootv1.DrainFail, rebootv1.DrainForce)), rebootv1.DrainRetry),
		LoadBalancerSeconds:    pick(policies, func(p *Policy) *int32 { return drain(p).LoadBalancerSeconds }, larger),
		AutoscalerGraceSeconds: pick(policies, func(p *Policy) *int32 { return drain(p).AutoscalerGraceSeconds }, larger),
		HostPod:                mergeHostPod(policies),
		Hooks:                  mergeHooks(policies),
		Verify:                 mergeVerify(policies),
		OnFailure: cmp.Or(pick(policies, func(p *Policy) rebootv1.FailureAction { return p.Spec.OnFailure },
			earlierOf(rebootv1.FailureHold, rebootv1.FailureHandBack, rebootv1.FailureReplace)), rebootv1.FailureHold),
		AllowControlPlaneOutage: ptr.Deref(pick(policies, func(p *Policy) *bool { return p.Spec.AllowControlPlaneOutage }, off), false),
	}
}

func mergeVerify(policies []*Policy) Verify {
	merged := Verify{
		Allocatable:    ptr.Deref(pick(policies, func(p *Policy) *bool { return verify(p).Allocatable }, on), true),
		Workloads:      ptr.Deref(pick(policies, func(p *Policy) *bool { return verify(p).Workloads }, on), true),
		Settle:         seconds(pick(policies, func(p *Policy) *int32 { return verify(p).SettleSeconds }, larger), 0),
		NodeTimeout:    seconds(pick(policies, func(p *Policy) *int32 { return timeouts(p).NodeChecksSeconds }, larger), defaultNodeChecksSeconds),
		ClusterTimeout: seconds(pick(policies, func(p *Policy) *int32 { return timeouts(p).ClusterChecksSeconds }, larger), defaultClusterChecksSeconds),
	}
	for _, p := range policies {
		merged.NodeConditions = append(merged.NodeConditions, verify(p).NodeConditions...)
	}
	return merged
}

func mergeHostPod(policies []*Policy) rebootv1.HostPod {
	withSecrets := pick(policies, func(p *Policy) *Policy {
		if hostPod(p).ImagePullSecrets == nil {
			return nil
		}
		return p
	}, nil)
	merged := rebootv1.HostPod{
		Image:             pick(policies, func(p *Policy) string { return hostPod(p).Image }, nil),
		PriorityClassName: pick(policies, func(p *Policy) string { return hostPod(p).PriorityClassName }, nil),
		Resources:         pick(policies, func(p *Policy) *corev1.ResourceRequirements { return hostPod(p).Resources }, nil),
	}
	if withSecrets != nil {
		merged.ImagePullSecrets = withSecrets.Spec.HostPod.ImagePullSecrets
	}
	return merged
}

// pick returns one setting: that of the highest priority that sets it, then the safer, then the first.
// The zero value means unset; safer may be nil.
func pick[T comparable](policies []*Policy, get func(*Policy) T, safer func(a, b T) bool) T {
	var unset, best T
	var priority int32
	for _, p := range policies {
		value := get(p)
		if value == unset {
			continue
		}
		rank := cmp.Compare(p.Spec.Priority, priority)
		if best == unset || rank > 0 || (rank == 0 && safer != nil && safer(value, best)) {
			best, priority = value, p.Spec.Priority
		}
	}
	return best
}

func smaller(a, b *int32) bool              { return *a < *b }
func larger(a, b *int32) bool               { return *a > *b }
func off(a, b *bool) bool                   { return !*a && *b }
func on(a, b *bool) bool                    { return *a && !*b }
func selectsAll(a, b *labels.Selector) bool { return (*a).Empty() && !(*b).Empty() }

func earlierOf[T comparable](order ...T) func(a, b T) bool {
	return func(a, b T) bool { return slices.Index(order, a) < slices.Index(order, b) }
}

func verify(p *Policy) rebootv1.Verify     { return ptr.Deref(p.Spec.Verify, rebootv1.Verify{}) }
func timeouts(p *Policy) rebootv1.Timeouts { return ptr.Deref(p.Spec.Timeouts, rebootv1.Timeouts{}) }
func drain(p *Policy) rebootv1.Drain       { return ptr.Deref(p.Spec.Drain, rebootv1.Drain{}) }
func hostPod(p *Policy) rebootv1.HostPod   { return ptr.Deref(p.Spec.HostPod, rebootv1.HostPod{}) }

func seconds(value *int32, fallback int32) time.Duration {
	return time.Duration(ptr.Deref(value, fallback)) * time.Second
}
