package profile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

const (
	maxArgBytes = 4096

	keepsIdentity = "it is part of the node's identity: change it in the bootstrap configuration, which replaces the Machine"
	useConfig     = "spec.kubelet.config is merged through it: put the settings there"
	useTaints     = "it counts only when a Node registers: use spec.kubelet.taints"
	exits         = "with it the kubelet exits at once: leave it out"
)

var (
	argName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,99}$`)

	refusedArgs = map[string]string{
		"config": useConfig, "config-dir": useConfig,
		"kubeconfig": keepsIdentity, "bootstrap-kubeconfig": keepsIdentity, "cert-dir": keepsIdentity,
		"hostname-override": keepsIdentity, "provider-id": keepsIdentity,
		"node-labels": "it counts only when a Node registers: use spec.kubelet.nodeLabels", "register-with-taints": useTaints,
		"help": exits, "version": exits, "runonce": exits,
	}
	refusedFields = map[string]string{"providerID": keepsIdentity, "registerWithTaints": useTaints, "runOnce": exits}

	// Running pods are tied to these: by their runtime, their cgroups, their directories, or what they were allotted.
	drainingArgs = []string{
		"container-runtime-endpoint", "image-service-endpoint", "root-dir", "cgroup-driver", "cgroup-root", "cgroups-per-qos",
		"cpu-manager-policy", "cpu-manager-policy-options", "reserved-cpus", "memory-manager-policy", "reserved-memory",
		"topology-manager-policy", "topology-manager-policy-options", "topology-manager-scope", "enable-controller-attach-detach",
	}
	drainingFields = []string{
		"containerRuntimeEndpoint", "imageServiceEndpoint", "podLogsDir", "cgroupDriver", "cgroupRoot", "cgroupsPerQOS",
		"cpuManagerPolicy", "cpuManagerPolicyOptions", "reservedSystemCPUs", "memoryManagerPolicy", "reservedMemory",
		"topologyManagerPolicy", "topologyManagerPolicyOptions", "topologyManagerScope", "enableControllerAttachDetach", "userNamespaces",
	}
)

func (p *Profile) compileKubelet(at *field.Path) {
	kubelet := p.Spec.Kubelet
	if kubelet == nil {
		return
	}
	if kubelet.Config != nil {
		p.compileConfig(at.Child("config"), kubelet.Config.Raw)
	}
	for _, name := range sortedKeys(kubelet.ExtraArgs) {
		p.compileArg(at.Child("extraArgs").Key(name), name, kubelet.ExtraArgs[name])
	}
	for _, key := range sortedKeys(kubelet.NodeLabels) {
		p.compileLabel(at.Child("nodeLabels").Key(key), key, kubelet.NodeLabels[key])
	}
	for i, taint := range kubelet.Taints {
		p.compileTaint(at.Child("taints").Index(i), taint.Raw)
	}
}

func (p *Profile) compileArg(at *field.Path, name, value string) {
	// The kubelet itself takes _ for -.
	name = strings.ReplaceAll(strings.ToLower(strings.TrimLeft(strings.TrimSpace(name), "-")), "_", "-")
	switch value = strings.TrimSpace(value); {
	case !argName.MatchString(name):
		p.fail(field.Invalid(at, field.OmitValueType{}, `the key must be a flag's name alone, as in max-pods: "200"`))
	case refusedArgs[name] != "":
		p.fail(field.Forbidden(at, refusedArgs[name]))
	case !printable(value):
		p.fail(field.Invalid(at, field.OmitValueType{}, "must hold no line break, tab or other control character: write it on one line"))
	case len(value) > maxArgBytes:
		p.fail(field.Invalid(at, field.OmitValueType{}, fmt.Sprintf("must be at most %d bytes: use spec.kubelet.config", maxArgBytes)))
	default:
		c := p.kubeletClaim(at, slices.Contains(drainingArgs, name))
		c.text = "--" + name + "=" + value
		p.claim(hostspec.ArgKey+name, c)
	}
}

func (p *Profile) kubeletClaim(at *field.Path, drains bool) *claim {
	action := rebootv1.HostRestart
	if drains {
		action = rebootv1.HostDrain
	}
	return &claim{at: at, action: action.AtLeast(p.Spec.Kubelet.Action), restart: []string{hostspec.KubeletUnit}}
}
