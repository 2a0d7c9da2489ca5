package rules

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// MethodReplace stands for a method where a RollingReboot deletes the Machine. No policy or request can name it.
const MethodReplace rebootv1.MethodType = "Replace"

// Metal3MachineKind is the infrastructure of the Machines that have a BareMetalHost.
const Metal3MachineKind = "Metal3Machine"

// RunsInPod reports whether a method needs the node's kubelet. The pod checks boot and deadline for itself, which
// nothing does for the others. An empty method is Signal.
func RunsInPod(method rebootv1.MethodType) bool {
	return method != rebootv1.MethodExternal && method != rebootv1.MethodMetal3 && method != MethodReplace
}

func (m merger) method() rebootv1.Method {
	gentler := earlierOf(rebootv1.MethodSimulate, rebootv1.MethodExternal, rebootv1.MethodLogind, rebootv1.MethodSignal,
		rebootv1.MethodKexec, rebootv1.MethodCommand, rebootv1.MethodMetal3)
	return rebootv1.Method{
		Type:    cmp.Or(pick(m, "method.type", func(p *Policy) rebootv1.MethodType { return method(p).Type }, gentler), rebootv1.MethodSignal),
		Command: pickList(m, "method.command", func(p *Policy) []string { return method(p).Command }),
		Fallback: cmp.Or(pick(m, "method.fallback", func(p *Policy) rebootv1.FallbackType { return method(p).Fallback },
			earlierOf(rebootv1.FallbackNone, rebootv1.FallbackMetal3)), rebootv1.FallbackNone),
		PowerOff: cmp.Or(pick(m, "method.powerOff", func(p *Policy) rebootv1.PowerOffMode { return method(p).PowerOff },
			earlierOf(rebootv1.PowerOffSoft, rebootv1.PowerOffHard)), rebootv1.PowerOffSoft),
	}
}

func method(p *Policy) rebootv1.Method { return ptr.Deref(p.Spec.Method, rebootv1.Method{}) }

func (p *Policy) checkMethod(path *field.Path) {
	given := method(p)
	if given.Type == rebootv1.MethodCommand || given.Command != nil {
		p.checkCommand(path.Child("command"), given.Command)
	}
	if given.Fallback == rebootv1.FallbackMetal3 && (given.Type == rebootv1.MethodMetal3 || given.Type == rebootv1.MethodSimulate) {
		p.Errors = append(p.Errors, field.Forbidden(path.Child("fallback"), "would never be used after "+string(given.Type)+": leave it out"))
	}
}

// checkCommand catches a command line that was written as one item.
func (p *Policy) checkCommand(path *field.Path, args []string) {
	switch {
	case len(args) == 0 || strings.TrimSpace(args[0]) == "":
		p.Errors = append(p.Errors, field.Required(path, "give the program and then each argument, as in [systemctl, reboot]"))
	case strings.ContainsFunc(args[0], unicode.IsSpace):
		p.Errors = append(p.Errors, field.Invalid(path.Index(0), args[0],
			"has a space, and no shell splits it: give the program and each argument as items of their own"))
	case slices.ContainsFunc(args, func(arg string) bool { return strings.ContainsRune(arg, 0) }):
		p.Errors = append(p.Errors, field.Invalid(path, field.OmitValueType{}, "has a NUL character, which no argument can hold: remove it"))
	}
}
