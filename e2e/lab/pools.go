package lab

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
)

// Pool describes a MachinePool with Machines. They are named <Name>-0 and so on.
type Pool struct {
	Name     string
	Replicas int32
	// FailureDomains get its Machines in turn.
	FailureDomains []string
}

// AddPool creates a MachinePool, and waits until its Machines are Available.
func (c *Cluster) AddPool(ctx context.Context, p Pool) error {
	if p.Name == "" {
		return errors.New("Pool.Name is empty: give the MachinePool a name")
	}
	pool := &clusterv1.MachinePool{ObjectMeta: memberOf(c.Key(), p.Name), Spec: clusterv1.MachinePoolSpec{
		ClusterName: c.Name, Replicas: &p.Replicas, FailureDomains: p.FailureDomains,
		Template: clusterv1.MachineTemplateSpec{Spec: machineSpec(c.Name, KubeletVersion, provider.Reference(provider.MachinePoolKind, p.Name))},
	}}
	if err := createAll(ctx, c.management, &provider.LabMachinePool{ObjectMeta: memberOf(c.Key(), p.Name)}, pool); err != nil {
		return err
	}
	return c.waitFor(ctx, "the MachinePool "+p.Name, func(ctx context.Context) error {
		err := c.management.Get(ctx, client.ObjectKeyFromObject(pool), pool)
		if available := ptr.Deref(pool.Status.AvailableReplicas, 0); err == nil && available != p.Replicas {
			return fmt.Errorf("%d of %d Machines are Available", available, p.Replicas)
		}
		return err
	}, c.machinesSettled, c.workloadSettled)
}

// AddMachine creates a Machine that is in no group, and waits until it is Available.
func (c *Cluster) AddMachine(ctx context.Context, name string) error {
	machine := &clusterv1.Machine{ObjectMeta: memberOf(c.Key(), name), Spec: machineSpec(c.Name, KubeletVersion, provider.Reference(provider.MachineKind, name))}
	if err := createAll(ctx, c.management, &provider.LabMachine{ObjectMeta: memberOf(c.Key(), name)}, machine); err != nil {
		return err
	}
	return c.waitFor(ctx, "the Machine "+name, c.machinesSettled, c.workloadSettled)
}

func machineSpec(cluster, version string, infrastructure clusterv1.ContractVersionedObjectReference) clusterv1.MachineSpec {
	return clusterv1.MachineSpec{
		ClusterName: cluster, Version: version, InfrastructureRef: infrastructure,
		Bootstrap: clusterv1.Bootstrap{DataSecretName: new(provider.BootstrapData)},
	}
}
