package manifest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// Workloads are the Pods and PodDisruptionBudgets of one file. They do not say which cluster they are from,
// so what came together is kept together.
type Workloads struct {
	File    string
	Pods    []corev1.Pod
	Budgets []policyv1.PodDisruptionBudget
}

func (s *Set) workloadsOf(o object) *Workloads {
	i := slices.IndexFunc(s.Workloads, func(w Workloads) bool { return w.File == o.file })
	if i < 0 {
		i, s.Workloads = len(s.Workloads), append(s.Workloads, Workloads{File: o.file})
	}
	return &s.Workloads[i]
}

func (s *Set) addBudget(o object) error {
	return decodeInto(s, o, &s.workloadsOf(o).Budgets, func(pdb *policyv1.PodDisruptionBudget) error {
		if status := pdb.Status; status.ObservedGeneration == 0 && status.ExpectedPods == 0 && status.DisruptionsAllowed == 0 {
			s.warn(o, "it has no status, so it is taken to allow no disruption")
		}
		return nil
	})
}
