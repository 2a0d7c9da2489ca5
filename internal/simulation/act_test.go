package simulation

import (
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// answer adds to the facts what a step asks for, and reports whether it asked.
func (s *scope) answer(step lifecycle.Step) bool {
	defer s.notAfter(step.NotAfter)()
	host := s.host(s.Record.Spec.MachineName)
	switch step.Action {
	case lifecycle.CheckMethod:
		s.MethodCheck = finding(s.read(workload), "")
	case lifecycle.TakeSurvey:
		s.Baseline = &lifecycle.Survey{Finding: *finding(s.read(workload), "")}
	case lifecycle.ListJobs:
		s.Jobs = &lifecycle.JobList{Finding: *finding(s.read(workload), "")}
	case lifecycle.InspectDrain:
		s.Remaining = finding(s.read(workload), host.remaining())
	case lifecycle.Evict:
		s.Remaining = s.evict(host)
	case lifecycle.InspectControlPlane:
		s.ControlPlane = finding(s.read(workload), s.sickComponents(s.peers))
	default:
		return false
	}
	return true
}

func finding(err error, problem string) *lifecycle.Finding {
	if err != nil {
		problem = err.Error()
	}
	return &lifecycle.Finding{Problem: problem}
}

func (s *scope) evict(host *host) *lifecycle.Finding {
	err := s.read(workload)
	remaining, listed := host.remaining(), host.workload
	if err == nil && listed != nil && !listed.evicted {
		if err = s.send(workload); err == nil {
			s.oracle.evicts(s.basis, s.Record)
			err = s.write(workload, func(basis) error { host.evict(listed); return nil })
		}
	}
	return finding(err, remaining)
}

// act takes a step that writes, and leaves the step's object as it is stored.
func (s *scope) act(step *lifecycle.Step) (err error) {
	defer s.notAfter(step.NotAfter)()
	switch step.Action {
	case lifecycle.WriteRecord, lifecycle.Issue:
		if step.Record, err = s.patchRecord(s.Record, step.Record); err == nil {
			s.Record = step.Record
		}
		if err == nil && step.Action == lifecycle.Issue {
			err = s.act(&lifecycle.Step{Action: lifecycle.Deliver, Order: step.Order, NotAfter: step.NotAfter})
		}
	case lifecycle.WriteMachine:
		step.Machine, err = s.patchMachine(s.Machine, step.Machine)
	case lifecycle.WriteNode:
		step.Node, err = s.patchNode(s.Record, s.Node, step.Node)
	case lifecycle.WriteCluster:
		cluster := step.Cluster
		_, err = patch(s.worker, management, clusters, s.Cluster, func(basis, *clusterv1.Cluster) *clusterv1.Cluster { return cluster })
	case lifecycle.Deliver:
		err = s.deliver(step.Order)
	case lifecycle.Retract:
		err = remove(s.worker, workload, pods, s.pod)
	default:
		panic(fmt.Sprintf("no rule in these worlds calls for the step %s", step.Action))
	}
	return err
}

func (s *scope) deliver(order stored.Order) error {
	if err := s.send(workload); err != nil {
		return err
	}
	pod := hostpod.Pod(hostpod.Request{
		Name: lifecycle.PodName(s.Record.Name, s.Record.Spec.MachineName), NodeName: s.Node.Name,
		BootID: order.BootID, Deadline: order.Deadline, Annotations: order.Annotations(), Options: rebootv1.HostPod{Image: "helper"},
	})
	s.oracle.orders(s.basis, s.Record, pod)
	s.ordering = true
	defer func() { s.ordering = false }()
	return create(s.worker, workload, pods, pod)
}
