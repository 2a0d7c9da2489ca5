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
	defaultDrainSeconds  = 1800
	defaultSignalSeconds = 300
	defaultBootSeconds   = 1800
)

// Settings say how a reboot is carried out.
type Settings struct {
	DrainTimeout, SignalTimeout, BootTimeout time.Duration
	// GracePeriodSeconds is nil for each pod's own.
	GracePeriodSeconds *int32
	// DrainedPods is nil for all.
	DrainedPods labels.Selector
	SkipDrain   bool
	HostPod     rebootv1.HostPod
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
		HostPod:            mergeHostPod(policies),
	}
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
func selectsAll(a, b *labels.Selector) bool { return (*a).Empty() && !(*b).Empty() }

func timeouts(p *Policy) rebootv1.Timeouts { return ptr.Deref(p.Spec.Timeouts, rebootv1.Timeouts{}) }
func drain(p *Policy) rebootv1.Drain       { return ptr.Deref(p.Spec.Drain, rebootv1.Drain{}) }
func hostPod(p *Policy) rebootv1.HostPod   { return ptr.Deref(p.Spec.HostPod, rebootv1.HostPod{}) }

func seconds(value *int32, fallback int32) time.Duration {
	return time.Duration(ptr.Deref(value, fallback)) * time.Second
}
