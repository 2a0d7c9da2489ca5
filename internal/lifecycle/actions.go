package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Action is the kind of a step.
type Action string

const (
	// Wait does nothing until something changes, or until WakeAt.
	Wait Action = "Wait"
	// CheckMethod asks for Facts.MethodCheck: could Order be delivered?
	CheckMethod Action = "CheckMethod"
	// InspectDrain asks for Facts.Remaining: what is still on the Node?
	InspectDrain Action = "InspectDrain"
	// Evict asks the same, and evicts what it finds.
	Evict Action = "Evict"
	// ForceOut asks the same, and deletes what it finds.
	ForceOut Action = "ForceOut"
	// ListPods asks for Facts.Pods.
	ListPods Action = "ListPods"
	// TakeSurvey asks for Facts.Baseline.
	TakeSurvey Action = "TakeSurvey"
	// InspectControlPlane asks for Facts.ControlPlane: are the other members' own pods Ready right now?
	InspectControlPlane Action = "InspectControlPlane"
	// InspectWorkloads asks for Facts.Recovery: which of Step.Workloads are not ready again?
	InspectWorkloads Action = "InspectWorkloads"
	// ListJobs asks for Facts.Jobs.
	ListJobs Action = "ListJobs"
	// CreateJob creates the Job of Step.Hook (that of a cleanup hook, suspended), and adds it to Facts.Jobs, or
	// its refusal.
	CreateJob Action = "CreateJob"

	// ResumeJob lets the suspended Step.Job run.
	ResumeJob Action = "ResumeJob"
	// DeleteJob deletes Step.Job and its pods.
	DeleteJob Action = "DeleteJob"
	// WriteCluster stores Step.Cluster, locked on the version in Facts.
	WriteCluster Action = "WriteCluster"
	// WriteRecord stores Step.Record, likewise.
	WriteRecord Action = "WriteRecord"
	// WriteMachine stores Step.Machine, likewise.
	WriteMachine Action = "WriteMachine"
	// WriteNode stores Step.Node, likewise.
	WriteNode Action = "WriteNode"
	// Issue is the point of no return: WriteRecord and, only if that succeeds, Deliver.
	Issue Action = "Issue"
	// Deliver hands Order on by its method: it creates the pod, marks the Node or host, or deletes the Machine.
	Deliver Action = "Deliver"
	// Retract removes Facts.Delivery.
	Retract Action = "Retract"
)

// Step is the next thing to do.
type Step struct {
	Action    Action
	Record    *rebootv1.MachineReboot
	Machine   *clusterv1.Machine
	Node      *corev1.Node
	Cluster   *clusterv1.Cluster
	Order     stored.Order
	Workloads []stored.Workload
	Hook      rules.Hook
	Job       Job
	// NotAfter is when the action must be given up, because the window closes. It may be zero.
	NotAfter time.Time

	// Status says what is waited on. It is empty while that is admission's to say.
	Status stored.Cause
	WakeAt time.Time
	// Event is to be emitted once the action has succeeded.
	Event *Event
}

// Event is news for people.
type Event struct {
	Warning         bool
	Reason, Message string
}
