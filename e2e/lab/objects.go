package lab

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/programs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
)

// KubeletVersion is the version of simulated Machines.
const KubeletVersion = "v" + programs.KubernetesVersion

const controlPlaneSuffix = "-cp"

// ControlPlaneName is the name of the cluster's provider.LabControlPlane.
func (c *Cluster) ControlPlaneName() string { return c.Name + controlPlaneSuffix }

func (c *Cluster) createObjects(ctx context.Context) error {
	secret, err := c.kubeconfigSecret(ctx)
	if err != nil {
		return err
	}
	// The Secret comes first: Cluster API waits 30 seconds after a connection that failed.
	objects, deployments := []client.Object{secret}, c.spec.Workers
	if c.spec.FromClass {
		objects, deployments = append(objects, c.classAndCluster()...), nil
	} else {
		objects = append(objects, &provider.LabCluster{ObjectMeta: memberOf(c.Key(), c.Name)}, c.controlPlane(), c.clusterObject())
	}
	if c.spec.HealthCheckTimeout > 0 {
		objects = append(objects, c.healthCheck())
	}
	if err := createAll(ctx, c.management, objects...); err != nil {
		return err
	}
	for _, workers := range deployments {
		if err := c.AddWorkers(ctx, workers); err != nil {
			return err
		}
	}
	c.lab.say("Waiting for its Machines to be Available")
	return nil
}

func createAll(ctx context.Context, c client.Writer, objects ...client.Object) error {
	for _, object := range objects {
		if err := c.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %T %s: %w", object, object.GetName(), err)
		}
	}
	return nil
}

func memberOf(cluster client.ObjectKey, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: cluster.Namespace, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: cluster.Name}}
}

func (c *Cluster) kubeconfigSecret(ctx context.Context) (*corev1.Secret, error) {
	config, err := c.signIn(ctx)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := kube.Kubeconfig(c.Name, config)
	return &corev1.Secret{
		ObjectMeta: memberOf(c.Key(), c.Name+"-kubeconfig"),
		Type:       clusterv1.ClusterSecretType,
		Data:       map[string][]byte{"value": kubeconfig},
	}, err
}

func (c *Cluster) controlPlane() *provider.LabControlPlane {
	return &provider.LabControlPlane{
		ObjectMeta: memberOf(c.Key(), c.ControlPlaneName()),
		Spec:       provider.LabControlPlaneSpec{Replicas: c.spec.ControlPlane, KubeletVersion: KubeletVersion},
	}
}

func (c *Cluster) clusterObject() *clusterv1.Cluster {
	return &clusterv1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name, Labels: maps.Clone(c.spec.Labels)},
		Spec: clusterv1.ClusterSpec{
			InfrastructureRef:    provider.Reference(provider.ClusterKind, c.Name),
			ControlPlaneRef:      provider.Reference(provider.ControlPlaneKind, c.ControlPlaneName()),
			ControlPlaneEndpoint: clusterv1.APIEndpoint{Host: process.Loopback, Port: int32(c.plane.Port)},
		},
	}
}

func (c *Cluster) healthCheck() *clusterv1.MachineHealthCheck {
	timeout := int32(c.spec.HealthCheckTimeout.Seconds())
	return &clusterv1.MachineHealthCheck{
		ObjectMeta: memberOf(c.Key(), c.Name),
		Spec: clusterv1.MachineHealthCheckSpec{
			ClusterName: c.Name,
			Selector:    metav1.LabelSelector{MatchLabels: map[string]string{clusterv1.ClusterNameLabel: c.Name}},
			Checks: clusterv1.MachineHealthCheckChecks{UnhealthyNodeConditions: []clusterv1.UnhealthyNodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, TimeoutSeconds: &timeout},
				{Type: corev1.NodeReady, Status: corev1.ConditionFalse, TimeoutSeconds: &timeout},
			}},
		},
	}
}

func machineTemplate(cluster client.ObjectKey, w Workers) client.Object {
	template := &provider.LabMachineTemplate{ObjectMeta: memberOf(cluster, w.Name)}
	template.Spec.Template.Spec = provider.LabMachineSpec{ProviderID: w.ExternalProviderID, External: w.ExternalProviderID != ""}
	if w.Metal3 {
		return &provider.Metal3MachineTemplate{LabMachineTemplate: *template}
	}
	return template
}

func machineDeployment(cluster client.ObjectKey, w Workers) *clusterv1.MachineDeployment {
	deployment := &clusterv1.MachineDeployment{
		ObjectMeta: memberOf(cluster, w.Name),
		Spec: clusterv1.MachineDeploymentSpec{
			ClusterName: cluster.Name,
			Replicas:    &w.Replicas,
			Template: clusterv1.MachineTemplateSpec{
				ObjectMeta: clusterv1.ObjectMeta{Labels: maps.Clone(w.MachineLabels)},
				Spec:       machineSpec(cluster.Name, cmp.Or(w.Version, KubeletVersion), provider.Reference(provider.MachineTemplateKind, w.Name)),
			},
		},
	}
	if w.Metal3 {
		deployment.Spec.Template.Spec.InfrastructureRef = provider.Reference(provider.Metal3MachineTemplateKind, w.Name)
	}
	if w.Edit != nil {
		w.Edit(deployment)
	}
	return deployment
}
