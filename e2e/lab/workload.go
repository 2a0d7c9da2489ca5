package lab

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// App describes a Deployment in a workload cluster. Its pods have the label app=Name and are spread over the nodes.
type App struct {
	// Namespace is created if it is missing. Empty means default.
	Namespace string
	Name      string
	Replicas  int32
	// MinAvailable, if above zero, adds a PodDisruptionBudget with the same name.
	MinAvailable int32
	// Edit may change the pods' template before it is used.
	Edit func(*corev1.PodTemplateSpec)
}

// Deploy creates an App, and waits until its pods are Ready and its budget has counted them.
func (c *Cluster) Deploy(ctx context.Context, app App) error {
	app.Namespace = cmp.Or(app.Namespace, metav1.NamespaceDefault)
	workload := c.Workload.Client
	if err := workload.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: app.Namespace}}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	deployment, budget := app.objects()
	objects := []client.Object{deployment}
	if app.MinAvailable > 0 {
		objects = append(objects, budget)
	}
	if err := createAll(ctx, workload, objects...); err != nil {
		return err
	}
	return c.waitFor(ctx, "the Deployment "+app.Name, func(ctx context.Context) error {
		for _, object := range objects {
			if err := workload.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
				return err
			}
		}
		ready := deployment.Status.ReadyReplicas
		if app.MinAvailable > 0 {
			ready = min(ready, budget.Status.CurrentHealthy)
		}
		if ready != app.Replicas {
			return fmt.Errorf("%d of %d pods are Ready", ready, app.Replicas)
		}
		return nil
	})
}

func (a App) objects() (*appsv1.Deployment, *policyv1.PodDisruptionBudget) {
	name := metav1.ObjectMeta{Namespace: a.Namespace, Name: a.Name}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.Name}}
	pods := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(selector.MatchLabels)},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "app", Image: "example.invalid/app"}},
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector.DeepCopy(),
			}},
		},
	}
	if a.Edit != nil {
		a.Edit(&pods)
	}
	deployment := &appsv1.Deployment{
		ObjectMeta: name,
		Spec:       appsv1.DeploymentSpec{Replicas: &a.Replicas, Selector: selector.DeepCopy(), Template: pods},
	}
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: name,
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector, MinAvailable: new(intstr.FromInt32(a.MinAvailable))},
	}
	return deployment, budget
}
