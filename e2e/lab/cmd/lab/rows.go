package main

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const nodeReady = "Ready"

// row is what the demo shows of one worker.
type row struct {
	machine string
	// phase is empty while nothing asks for a reboot.
	phase        rebootv1.Phase
	node, bootID string
	pods         int
	detail       string
}

func (s *show) readRows(ctx context.Context) ([]row, error) {
	var (
		records rebootv1.MachineRebootList
		nodes   corev1.NodeList
		pods    corev1.PodList
	)
	machines, err := s.cluster.WorkerMachines(ctx, deploymentName)
	err = errors.Join(err,
		s.management.List(ctx, &records, client.InNamespace(s.cluster.Namespace)),
		s.cluster.Workload.Client.List(ctx, &nodes),
		s.cluster.Workload.Client.List(ctx, &pods, client.MatchingLabels{"app": web.Name}),
	)
	rows := make([]row, len(machines))
	for i, machine := range machines {
		rows[i] = row{machine: machine.Name, node: "missing"}
		rows[i].addRecord(records.Items)
		rows[i].addNode(machine.Status.NodeRef.Name, nodes.Items, pods.Items)
	}
	return rows, err
}

func (r *row) addRecord(records []rebootv1.MachineReboot) {
	for _, record := range records {
		if record.Spec.MachineName != r.machine {
			continue
		}
		// The status lags the phase label a little, but agrees with the message beside it.
		r.phase = record.Status.Phase
		// While it waits, the reason says enough, and does not change with each Machine ahead of it.
		if ready := meta.FindStatusCondition(record.Status.Conditions, rebootv1.ReadyCondition); ready == nil {
			r.detail = ""
		} else if r.phase == rebootv1.PhasePending {
			r.detail = ready.Reason
		} else {
			r.detail = ready.Message
		}
	}
}

func (r *row) addNode(name string, nodes []corev1.Node, pods []corev1.Pod) {
	if i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name == name }); i >= 0 {
		r.node, r.bootID = nodeState(nodes[i]), nodes[i].Status.NodeInfo.BootID
	}
	for _, pod := range pods {
		if pod.Spec.NodeName == name {
			r.pods++
		}
	}
}

func nodeState(node corev1.Node) string {
	state := "NotReady"
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			state = nodeReady
		}
	}
	if node.Spec.Unschedulable {
		state += ",cordoned"
	}
	return state
}
