package webhooks

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// deploymentMembers are the labels that Cluster API gives a MachineDeployment's MachineSets and Machines.
func deploymentMembers(cluster, deployment string) client.MatchingLabels {
	return client.MatchingLabels{clusterv1.ClusterNameLabel: cluster, clusterv1.MachineDeploymentNameLabel: deployment}
}

// listMachines reads only metadata, which is all that a Machine's rules depend on.
func listMachines(ctx context.Context, reader client.Reader, namespace string, selector client.ListOption) ([]clusterv1.Machine, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("MachineList"))
	err := reader.List(ctx, &list, client.InNamespace(namespace), selector)
	machines := make([]clusterv1.Machine, len(list.Items))
	for i := range list.Items {
		machines[i].ObjectMeta = list.Items[i].ObjectMeta
	}
	return machines, err
}

// futureMachine stands for the Machines that a template will make.
func futureMachine(template clusterv1.ObjectMeta, members client.MatchingLabels) clusterv1.Machine {
	return clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(template.Labels, labels.Set(members)), Annotations: template.Annotations}}
}
