package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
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
	if p.Spec.Gates == nil {
		return nil
	}
	return checkGates(p.Spec.Gates)
}

func checkGates(gates *rebootv1.Gates) error {
	var err error
	if gates.Scope != "" {
		err = oneOf("spec.gates.scope", &gates.Scope, rebootv1.GateScopeGroup, rebootv1.GateScopeCluster)
	}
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
	return oneOf(field+".status", status, S(metav1.ConditionTrue), S(metav1.ConditionFalse), S(metav1.ConditionUnknown))
}

func checkReboot(r *rebootv1.MachineReboot) error {
	var err error
	if r.Spec.MachineName == "" {
		return errors.New("spec.machineName is missing: name the Machine to reboot")
	}
	if r.Spec.Start != "" {
		err = oneOf("spec.start", &r.Spec.Start, rebootv1.StartWhenAllowed, rebootv1.StartImmediately)
	}
	for i := range r.Spec.Override {
		err = cmp.Or(err, oneOf(fmt.Sprintf("spec.override[%d]", i), &r.Spec.Override[i],
			rebootv1.OverrideWindow, rebootv1.OverrideFreeze, rebootv1.OverrideBudget, rebootv1.OverrideGates))
	}
	if r.Status.Phase != "" {
		err = cmp.Or(err, oneOf("status.phase", &r.Status.Phase,
			rebootv1.PhasePending, rebootv1.PhasePreparing, rebootv1.PhaseDraining, rebootv1.PhaseRebooting,
			rebootv1.PhaseVerifying, rebootv1.PhaseSucceeded, rebootv1.PhaseFailed, rebootv1.PhaseCancelled))
	}
	return err
}

// oneOf sets value to the choice that it spells in any letter case, or lists the choices.
func oneOf[S ~string](field string, value *S, choices ...S) error {
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(string(*value)), string(choice)) {
			*value = choice
			return nil
		}
	}
	return fmt.Errorf("%s is %q: write one of %q", field, *value, choices)
}
