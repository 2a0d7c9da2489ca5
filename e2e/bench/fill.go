package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/estate"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
)

const (
	imagesPerNode = 30
	podsPerNode   = 10
)

// fill gives a bare cluster its group. By their names the running Machines come first among equals.
func (s *site) fill(ctx context.Context) error {
	if s.static == 0 {
		return nil
	}
	deployment := s.deployment()
	if err := s.rig.management.Create(ctx, deployment); err != nil {
		return err
	}
	if err := s.addRunning(ctx); err != nil {
		return err
	}
	var nodes, machines []client.Object
	for i := range s.static {
		// Its annotations name another Cluster, so Cluster API's watch on Nodes does not lead it to the Machine.
		node := largeNode(staticName(i), i)
		nodes, machines = append(nodes, node), append(machines, s.machineOf(node, deployment))
	}
	if err := errors.Join(s.load(ctx, s.Workload.Client, nodes), s.loadPods(ctx, nodes)); err != nil {
		return err
	}
	return s.load(ctx, s.rig.management, machines)
}

func staticName(index int) string { return fmt.Sprintf("%s-static-%04d", group, index) }

// deployment lacks Cluster API's label, and so makes no Machines.
func (s *site) deployment() *clusterv1.MachineDeployment {
	deployment := &clusterv1.MachineDeployment{ObjectMeta: s.object(group)}
	deployment.Spec.ClusterName, deployment.Spec.Replicas = s.Name, new(int32(s.running+s.static))
	deployment.Spec.Template.Spec = s.machineSpec(provider.Reference(provider.MachineTemplateKind, group))
	return deployment
}

func (s *site) machineSpec(infrastructure clusterv1.ContractVersionedObjectReference) clusterv1.MachineSpec {
	return clusterv1.MachineSpec{
		ClusterName: s.Name, Version: lab.KubeletVersion, InfrastructureRef: infrastructure,
		Bootstrap: clusterv1.Bootstrap{DataSecretName: new(provider.BootstrapData)},
	}
}

func (s *site) addRunning(ctx context.Context) error {
	for i := range s.running {
		object := s.object(fmt.Sprintf("%s-running-%04d", group, i))
		object.Labels = map[string]string{clusterv1.WatchLabel: live, clusterv1.ClusterNameLabel: s.Name, clusterv1.MachineDeploymentNameLabel: group}
		err := errors.Join(
			s.rig.management.Create(ctx, &provider.LabMachine{ObjectMeta: *object.DeepCopy()}),
			s.rig.management.Create(ctx, &clusterv1.Machine{ObjectMeta: object, Spec: s.machineSpec(provider.Reference(provider.MachineKind, object.Name))}))
		if err != nil {
			return err
		}
	}
	return s.awaitMachines(ctx, s.running, "to be Available", available)
}

func available(machine *clusterv1.Machine) bool {
	return meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineAvailableCondition)
}

func largeNode(name string, index int) *corev1.Node {
	node := estate.Node(name, fmt.Sprint("zone-", index%3), time.Now().AddDate(0, -1, 0))
	node.Status.Images = slices.Repeat(node.Status.Images, imagesPerNode)[:imagesPerNode]
	return node
}

func (s *site) machineOf(node *corev1.Node, deployment *clusterv1.MachineDeployment) *clusterv1.Machine {
	machine := estate.Machine(node, group)
	machine.Namespace, machine.Spec.ClusterName, machine.Labels[clusterv1.ClusterNameLabel] = s.Namespace, s.Name, s.Name
	// The owner must exist, or the garbage collector deletes the Machine.
	machine.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, clusterv1.GroupVersion.WithKind("MachineDeployment"))}
	return machine
}

// load has the API server check the first object in a dry run, and gives all the managed fields that it notes.
func (s *site) load(ctx context.Context, server client.Client, objects []client.Object) error {
	specimen := objects[0].DeepCopyObject().(client.Object) //nolint:forcetypeassert // A copy has the type of its original.
	specimen.SetResourceVersion("")
	if err := server.Create(ctx, specimen, client.DryRunAll); err != nil {
		return err
	}
	for _, object := range objects {
		object.SetManagedFields(specimen.GetManagedFields())
		object.SetUID(uuid.NewUUID())
	}
	return s.Load(ctx, objects...)
}

func (s *site) loadPods(ctx context.Context, static []client.Object) error {
	var nodes []string
	for _, node := range s.Nodes() {
		nodes = append(nodes, node.Name)
	}
	for _, node := range static {
		nodes = append(nodes, node.GetName())
	}
	var pods []client.Object
	for _, node := range nodes {
		for i := range podsPerNode {
			pods = append(pods, runningPod(node, i))
		}
	}
	return s.load(ctx, s.Workload.Client, pods)
}

// enlargeNodes gives the simulated Nodes the labels and images of a static one. In a bare cluster it also takes off
// the taint that every Node is born with.
func (s *site) enlargeNodes(ctx context.Context) error {
	nodes := s.Workload.Clientset.CoreV1().Nodes()
	for i, simulated := range s.Nodes() {
		model := largeNode(simulated.Name, i)
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			node, err := nodes.Get(ctx, simulated.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			maps.Copy(model.Labels, node.Labels)
			node.Labels, node.Spec.Taints = model.Labels, nil
			if node, err = nodes.Update(ctx, node, metav1.UpdateOptions{}); err != nil {
				return err
			}
			node.Status.Images, node.Status.Addresses = model.Status.Images, model.Status.Addresses
			_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
