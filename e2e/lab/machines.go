package lab

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// Workers describes a MachineDeployment.
type Workers struct {
	// Name is the MachineDeployment's, and must be unique in the namespace.
	Name     string
	Replicas int32
	// MachineLabels go on its Machines.
	MachineLabels map[string]string
	// Behavior, if set, is what each of its new nodes starts with.
	Behavior *simnode.Behavior
	// Metal3 makes its Machines Metal3Machines, each with a BareMetalHost of the Machine's name.
	Metal3 bool
	// Edit may change the MachineDeployment before it is created.
	Edit func(*clusterv1.MachineDeployment)

	// ExternalProviderID makes its one Machine a real one: nothing is simulated, and a kubelet
	// with this provider ID must join. See Cluster.KubeletKubeconfig.
	ExternalProviderID string
	// Version is the Machines'. Empty means KubeletVersion. For a real kubelet it must be
	// exactly what that reports, or Cluster API shows a rollout that never ends.
	Version string
}

// AddWorkers creates a MachineDeployment. It does not wait; WaitSettled does.
func (c *Cluster) AddWorkers(ctx context.Context, w Workers) error {
	if w.Name == "" {
		return errors.New("Workers.Name is empty: give the MachineDeployment a name")
	}
	if w.ExternalProviderID != "" && w.Replicas != 1 {
		return fmt.Errorf("Workers.Replicas is %d: a provider ID names one machine, so it must be 1", w.Replicas)
	}
	if w.Metal3 {
		if err := c.lab.startMetal3(ctx); err != nil {
			return err
		}
	}
	c.mu.Lock()
	c.workers[w.Name] = w
	c.mu.Unlock()
	return createAll(ctx, c.management, machineTemplate(c.Key(), w), machineDeployment(c.Key(), w))
}

// SetBehavior changes what the new nodes of a MachineDeployment start with.
func (c *Cluster) SetBehavior(deployment string, behavior simnode.Behavior) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.workers[deployment]
	w.Behavior = &behavior
	c.workers[deployment] = w
}

// KubeletKubeconfig gives a kubeconfig for a real kubelet, with the rights of that one node. server is the
// URL by which it reaches APIServerAddress, and its host must be among the cluster's ExtraSANs.
func (c *Cluster) KubeletKubeconfig(nodeName, server string) ([]byte, error) {
	config, err := c.plane.User("system:node:"+nodeName, "system:nodes")
	if err != nil {
		return nil, err
	}
	return kube.Kubeconfig(c.Name, &rest.Config{Host: server, TLSClientConfig: config.TLSClientConfig})
}

// Machines returns all the cluster's Machines, sorted by name.
func (c *Cluster) Machines(ctx context.Context) ([]clusterv1.Machine, error) {
	return c.machines(ctx, client.MatchingLabels{})
}

// WorkerMachines returns the Machines of one MachineDeployment, sorted by name.
func (c *Cluster) WorkerMachines(ctx context.Context, deployment string) ([]clusterv1.Machine, error) {
	return c.machines(ctx, client.MatchingLabels{clusterv1.MachineDeploymentNameLabel: deployment})
}

// machines relies on the API server, which lists by name.
func (c *Cluster) machines(ctx context.Context, labels client.MatchingLabels) ([]clusterv1.Machine, error) {
	labels[clusterv1.ClusterNameLabel] = c.Name
	var list clusterv1.MachineList
	err := c.management.List(ctx, &list, client.InNamespace(c.Namespace), labels)
	return list.Items, err
}

// Scale sets the replicas of a MachineDeployment, or of the control plane if name is ControlPlaneName. It does not wait.
func (c *Cluster) Scale(ctx context.Context, name string, replicas int32) error {
	return c.patchGroup(ctx, name, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
}

// RollOut has all Machines of a MachineDeployment or of the control plane replaced,
// by giving them other bootstrap data. It does not wait.
func (c *Cluster) RollOut(ctx context.Context, name string) error {
	patch := `{"spec":{"template":{"spec":{"bootstrap":{"dataSecretName":%q}}}}}`
	if name == c.ControlPlaneName() {
		patch = `{"spec":{"dataSecretName":%q}}`
	}
	return c.patchGroup(ctx, name, fmt.Sprintf(patch, provider.BootstrapData+"-"+rand.String(5)))
}

func (c *Cluster) patchGroup(ctx context.Context, name, patch string) error {
	var group client.Object = &clusterv1.MachineDeployment{ObjectMeta: memberOf(c.Key(), name)}
	if name == c.ControlPlaneName() {
		group = &provider.LabControlPlane{ObjectMeta: memberOf(c.Key(), name)}
	}
	return c.management.Patch(ctx, group, client.RawPatch(types.MergePatchType, []byte(patch)))
}
