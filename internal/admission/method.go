package admission

import (
	"strings"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// chosenMethod is the request's own method, or else that of the policies.
func (r *Request) chosenMethod() rebootv1.MethodType {
	switch {
	case r.Action() != "":
		// No order follows, but the dry run of this method's pod shows whether the cluster takes ours at all.
		return rebootv1.MethodSignal
	case r.pass != nil && r.pass.Replaces():
		return rules.MethodReplace
	case r.pass != nil && r.pass.Spec.Method != nil:
		return r.pass.Spec.Method.Type
	case r.Record != nil && r.Record.Spec.Method != nil && r.Record.Spec.Method.Type != rules.MethodReplace:
		return r.Record.Spec.Method.Type
	}
	return r.member.rules.Settings.Method.Type
}

// hasFallback is false for the Machines of a mixed fleet that have no BareMetalHost.
func (r *Request) hasFallback() bool {
	if r.member.rules.Settings.Method.Fallback != rebootv1.FallbackMetal3 || !r.member.onMetal3() {
		return false
	}
	chosen := r.chosenMethod()
	return chosen != rebootv1.MethodMetal3 && chosen != rebootv1.MethodSimulate && chosen != rules.MethodReplace
}

// method is the one that the next order goes by.
func (r *Request) method() rebootv1.MethodType {
	if r.hasFallback() && (r.fellBack || (r.remedy && r.member.kubeletSilent())) {
		return rebootv1.MethodMetal3
	}
	return r.chosenMethod()
}

func (m *member) onMetal3() bool {
	return m.machine.Spec.InfrastructureRef.Kind == rules.Metal3MachineKind
}

func (m *member) inContainer() bool {
	id := m.machine.Spec.ProviderID
	return strings.HasPrefix(id, "kind://") || strings.HasPrefix(id, "docker://")
}

func methodUnavailable(_ *cluster, r *Request) string {
	m, method, settings := r.member, r.method(), &r.member.rules.Settings.Method
	switch system := health.SystemWithoutSystemd(m.machine, m.node); {
	case method == rebootv1.MethodMetal3 && !m.onMetal3():
		return "The method Metal3 needs a " + rules.Metal3MachineKind + ", and the Machine has a " + prose.Text(m.machine.Spec.InfrastructureRef.Kind)
	case !rules.RunsInPod(method) || r.Action() != "":
	case system != "" && health.ForeignSystem(m.machine, m.node) != "":
		return lacks(method, "this node runs "+prose.Text(system))
	case method == rebootv1.MethodSimulate && !m.inContainer() && settings.Type != method:
		return "The method Simulate would hide a real node's need for a reboot, so only a policy can choose it here"
	case method == rebootv1.MethodSimulate:
	case m.inContainer():
		return lacks(method, "this node is a container that shares its host's; use the method Simulate")
	case system != "":
		return lacks(method, "this node runs "+system)
	case method == rebootv1.MethodCommand && len(settings.Command) == 0:
		return "The method Command runs a policy's method.command, and no policy gives one"
	}
	return ""
}

func lacks(method rebootv1.MethodType, but string) string {
	if method == rebootv1.MethodSimulate {
		return "The method Simulate needs Linux, and " + but
	}
	return "The method " + string(method) + " needs Linux with systemd on a kernel of its own, and " + but
}
