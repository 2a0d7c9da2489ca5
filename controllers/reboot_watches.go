package controllers

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	byMachine = "spec.machineName"
	byNode    = "nodeName"
)

func indexRecords(ctx context.Context, mgr ctrl.Manager) error {
	for field, value := range map[string]func(*rebootv1.MachineReboot) string{byMachine: machineOf, byNode: nodeUnderWay} {
		err := mgr.GetFieldIndexer().IndexField(ctx, &rebootv1.MachineReboot{}, field, func(o client.Object) []string {
			if record, ok := o.(*rebootv1.MachineReboot); ok && value(record) != "" {
				return []string{value(record)}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func machineOf(record *rebootv1.MachineReboot) string {
	return record.Spec.MachineName
}

func nodeUnderWay(record *rebootv1.MachineReboot) string {
	if !record.Phase().UnderWay() {
		return ""
	}
	progress, _ := stored.ProgressOf(record)
	return progress.Attempt.NodeName
}

func (c *rebootController) watchWorkload(ctx context.Context, cluster client.ObjectKey) error {
	ofNode := func(ctx context.Context, object client.Object) []ctrl.Request {
		requests := c.records(ctx, cluster.Namespace, client.MatchingFields{byNode: object.GetName()})
		node, _ := object.(*corev1.Node)
		if owner := marks.MarkedBy(node); owner != "" {
			requests = append(requests, requestFor(cluster.Namespace, owner))
		}
		return requests
	}
	ofPod := func(_ context.Context, object client.Object) []ctrl.Request {
		if pod, ok := object.(*corev1.Pod); ok && stored.OrderOf(pod).Reboot != "" {
			return []ctrl.Request{requestFor(cluster.Namespace, stored.OrderOf(pod).Reboot)}
		}
		return nil
	}
	if err := c.watches.inWorkload(ctx, cluster, &corev1.Node{}, "records-of-nodes", ofNode); err != nil {
		return err
	}
	return c.watches.inWorkload(ctx, cluster, &corev1.Pod{}, "records-of-pods", ofPod)
}

// recordsOfMachine includes the finished record that a Machine's marks name.
func (c *rebootController) recordsOfMachine(ctx context.Context, object client.Object) []ctrl.Request {
	requests := c.records(ctx, object.GetNamespace(), client.MatchingFields{byMachine: object.GetName()})
	if machine, ok := object.(*clusterv1.Machine); ok && marks.Grantee(machine) != "" {
		requests = append(requests, requestFor(machine.Namespace, marks.Grantee(machine)))
	}
	return requests
}

// recordsBelow returns the unfinished records of an object's Cluster or, if it names none, of its namespace.
func (c *rebootController) recordsBelow(ctx context.Context, object client.Object) []ctrl.Request {
	if name := clusterNameOf(object); name != "" {
		return c.records(ctx, object.GetNamespace(), client.MatchingLabels{clusterv1.ClusterNameLabel: name})
	}
	return c.records(ctx, object.GetNamespace())
}

func (c *rebootController) records(ctx context.Context, namespace string, options ...client.ListOption) []ctrl.Request {
	var records rebootv1.MachineRebootList
	c.listFromCache(ctx, &records, namespace, options...)
	var requests []ctrl.Request
	for i := range records.Items {
		if record := &records.Items[i]; !record.Phase().Finished() {
			requests = append(requests, requestFor(namespace, record.Name))
		}
	}
	return requests
}
