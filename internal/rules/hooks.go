package rules

import (
	"cmp"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Stage is a point of a reboot at which hooks run.
type Stage string

// The stages, named as in a policy.
const (
	PreDrain  Stage = "preDrain"
	PostDrain Stage = "postDrain"
	PostBoot  Stage = "postBoot"
	Cleanup   Stage = "cleanup"
)

// Hook is one policy's hook at one stage.
type Hook struct {
	rebootv1.Hook
	Policy string
	Stage  Stage
	// Order is its place among the stage's hooks of all policies.
	Order int
}

// ID tells a hook from all others that apply to a Machine.
func (h Hook) ID() string {
	return string(h.Stage) + " hook " + h.Name + " of RebootPolicy " + h.Policy
}

// ByStage returns the lists of spec.hooks, which may be nil.
func ByStage(all *rebootv1.Hooks) map[Stage][]rebootv1.Hook {
	if all == nil {
		return nil
	}
	return map[Stage][]rebootv1.Hook{PreDrain: all.PreDrain, PostDrain: all.PostDrain, PostBoot: all.PostBoot, Cleanup: all.Cleanup}
}

// hooksOf returns a policy's hooks at a stage, each with its namespace set.
func hooksOf(policy *rebootv1.RebootPolicy, stage Stage) []Hook {
	var hooks []Hook
	for _, hook := range ByStage(policy.Spec.Hooks)[stage] {
		hook.Namespace = cmp.Or(hook.Namespace, rebootv1.HostNamespace)
		hooks = append(hooks, Hook{Hook: hook, Policy: policy.Name, Stage: stage})
	}
	return hooks
}

// stages are in the order in which they come.
var stages = []Stage{PreDrain, PostDrain, PostBoot, Cleanup}

func mergeHooks(policies []*Policy) map[Stage][]Hook {
	hooks := map[Stage][]Hook{}
	for _, p := range policies {
		for _, stage := range stages {
			for _, hook := range hooksOf(p.RebootPolicy, stage) {
				hook.Order = len(hooks[stage])
				hooks[stage] = append(hooks[stage], hook)
			}
		}
	}
	return hooks
}
