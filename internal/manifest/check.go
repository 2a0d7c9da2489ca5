package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// A file has not been through an API server. These checks stand in for its schema where a bad
// value would otherwise change a verdict without a word, as a gate that can never match would.

func checkMachine(m *clusterv1.Machine) error {
	if m.Spec.ClusterName = cmp.Or(m.Spec.ClusterName, m.Labels[clusterv1.ClusterNameLabel]); m.Spec.ClusterName == "" {
		return errors.New("spec.clusterName is missing: name the Machine's Cluster")
	}
	return nil
}

func checkPolicy(p *rebootv1.RebootPolicy) error {
	spec := &p.Spec
	err := cmp.Or(
		absentOrOneOf("spec.rollouts", &spec.Rollouts, rebootv1.RolloutsIgnore, rebootv1.RolloutsEnforceWindows),
		absentOrOneOf("spec.onFailure", &spec.OnFailure, rebootv1.FailureHold, rebootv1.FailureHandBack, rebootv1.FailureReplace))
	if spec.Detection != nil {
		err = cmp.Or(err, absentOrOneOf("spec.detection.mode", &spec.Detection.Mode, rebootv1.DetectAndReboot, rebootv1.DetectOnly))
	}
	if spec.Drain != nil {
		err = cmp.Or(err, absentOrOneOf("spec.drain.onTimeout", &spec.Drain.OnTimeout, rebootv1.DrainRetry, rebootv1.DrainFail, rebootv1.DrainForce))
	}
	if method := spec.Method; method != nil {
		err = cmp.Or(err, absentOrOneOf("spec.method.type", &method.Type, Methods()...),
			absentOrOneOf("spec.method.fallback", &method.Fallback, rebootv1.FallbackNone, rebootv1.FallbackMetal3),
			absentOrOneOf("spec.method.powerOff", &method.PowerOff, rebootv1.PowerOffSoft, rebootv1.PowerOffHard))
	}
	if spec.Gates != nil {
		err = cmp.Or(err, checkGates(spec.Gates))
	}
	return err
}

func checkGates(gates *rebootv1.Gates) error {
	err := absentOrOneOf("spec.gates.scope", &gates.Scope, rebootv1.GateScopeGroup, rebootv1.GateScopeCluster)
	for i := range gates.UnhealthyNodeConditions {
		c := &gates.UnhealthyNodeConditions[i]
		err = cmp.Or(err, checkCondition(fmt.Sprintf("spec.gates.unhealthyNodeConditions[%d]", i), c.Type, &c.Status))
	}
	for i := range gates.UnhealthyMachineConditions {
		c := &gates.UnhealthyMachineConditions[i]
		err = cmp.Or(err, checkCondition(fmt.Sprintf("spec.gates.unhealthyMachineConditions[%d]", i), c.Type, &c.Status))
	}
	return err
}

func checkCondition[S ~string](field, conditionType string, status *S) error {
	if conditionType == "" {
		return fmt.Errorf("%s.type is missing: name the condition", field)
	}
	return OneOf(field+".status", status, S(metav1.ConditionTrue), S(metav1.ConditionFalse), S(metav1.ConditionUnknown))
}

func checkReboot(r *rebootv1.MachineReboot) error {
	if r.Spec.MachineName == "" {
		return errors.New("spec.machineName is missing: name the Machine to reboot")
	}
	return cmp.Or(
		absentOrOneOf("spec.start", &r.Spec.Start, rebootv1.StartWhenAllowed, rebootv1.StartImmediately),
		checkChoices(r.Spec.Override, r.Spec.Method),
		absentOrOneOf("status.phase", &r.Status.Phase,
			rebootv1.PhasePending, rebootv1.PhasePreparing, rebootv1.PhaseDraining, rebootv1.PhaseRebooting,
			rebootv1.PhaseVerifying, rebootv1.PhaseSucceeded, rebootv1.PhaseFailed, rebootv1.PhaseCancelled))
}

func checkPass(r *rebootv1.RollingReboot) error {
	spec := &r.Spec
	err := cmp.Or(
		checkChoices(spec.Override, spec.Method),
		absentOrOneOf("spec.action", &spec.Action, rebootv1.ActionReboot, rebootv1.ActionReplace),
		absentOrOneOf("spec.order", &spec.Order, Orders()...),
		absentOrOneOf("status.phase", &r.Status.Phase,
			rebootv1.RollingPending, rebootv1.RollingRunning, rebootv1.RollingSucceeded, rebootv1.RollingFailed, rebootv1.RollingCancelled))
	switch _, problems := rules.CompilePass(r); {
	case err != nil:
		return err
	case spec.Canary != nil && (spec.Canary.Count < 1 || spec.Canary.SoakSeconds < 0):
		return errors.New("spec.canary needs a count of at least 1, and a soakSeconds of at least 0")
	case spec.MaxFailures != nil && *spec.MaxFailures < 1:
		return errors.New("spec.maxFailures must be at least 1")
	// One that a cluster already holds must not keep the rest of its dump from being read.
	case len(problems) > 0 && r.UID == "":
		return problems.ToAggregate()
	}
	return nil
}

// checkProfile only warns of one that a cluster already holds, which must not keep the rest of its dump from being read.
func (s *Set) checkProfile(o object, p *rebootv1.HostProfile) error {
	action := func(field string, value *rebootv1.HostAction) error {
		return absentOrOneOf(field, value, rebootv1.HostNone, rebootv1.HostRestart, rebootv1.HostDrain, rebootv1.HostReboot)
	}
	err := action("spec.minimumAction", &p.Spec.MinimumAction)
	if p.Spec.Kubelet != nil {
		err = cmp.Or(err, action("spec.kubelet.action", &p.Spec.Kubelet.Action))
	}
	for i := range p.Spec.Files {
		err = cmp.Or(err, action(fmt.Sprintf("spec.files[%d].action", i), &p.Spec.Files[i].Action))
	}
	for i := range p.Spec.Units {
		err = cmp.Or(err, action(fmt.Sprintf("spec.units[%d].action", i), &p.Spec.Units[i].Action))
	}
	_, problems := profile.Compile(p)
	_, badRetry := converge.RetryAt(p)
	if err = cmp.Or(err, error(problems.ToAggregate()), badRetry); err != nil && p.UID != "" {
		s.warn(o, "%v", err)
		return nil
	}
	return err
}

// checkChoices checks the fields that both kinds of request have.
func checkChoices(override []rebootv1.Override, method *rebootv1.MethodChoice) error {
	var err error
	for i := range override {
		err = cmp.Or(err, OneOf(fmt.Sprintf("spec.override[%d]", i), &override[i], Overrides()...))
	}
	if method != nil {
		err = cmp.Or(err, OneOf("spec.method.type", &method.Type, Methods()...))
	}
	return err
}

// Overrides returns the values of spec.override.
func Overrides() []rebootv1.Override {
	return []rebootv1.Override{rebootv1.OverrideWindow, rebootv1.OverrideFreeze, rebootv1.OverrideBudget, rebootv1.OverrideGates}
}

// Methods returns the values of spec.method.type.
func Methods() []rebootv1.MethodType {
	return []rebootv1.MethodType{rebootv1.MethodSignal, rebootv1.MethodKexec, rebootv1.MethodLogind, rebootv1.MethodCommand,
		rebootv1.MethodExternal, rebootv1.MethodMetal3, rebootv1.MethodSimulate}
}

// Orders returns the values of spec.order.
func Orders() []rebootv1.RollingOrder {
	return []rebootv1.RollingOrder{rebootv1.OrderFailureDomain, rebootv1.OrderOldest, rebootv1.OrderNewest}
}

// OneOf sets value to the choice that it spells in any letter case, or lists the choices.
func OneOf[S ~string](field string, value *S, choices ...S) error {
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(string(*value)), string(choice)) {
			*value = choice
			return nil
		}
	}
	return fmt.Errorf("%s is %q: write one of %q", field, *value, choices)
}

func absentOrOneOf[S ~string](field string, value *S, choices ...S) error {
	if *value == "" {
		return nil
	}
	return OneOf(field, value, choices...)
}
