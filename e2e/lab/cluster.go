package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tap"
)

// DefaultNodeGracePeriod is five missed Lease renewals, which a busy machine does not cause.
const DefaultNodeGracePeriod = 15 * time.Second

var workloadControllers = []string{
	"daemonset-controller", "deployment-controller", "disruption-controller", "garbage-collector-controller",
	"job-controller", "namespace-controller", "node-lifecycle-controller", "pod-garbage-collector-controller",
	"replicaset-controller", "root-ca-certificate-publisher-controller", "serviceaccount-controller",
	"statefulset-controller", "taint-eviction-controller",
}

// ClusterSpec describes a workload cluster.
type ClusterSpec struct {
	// Namespace is created if it is missing. Empty means a fresh one.
	Namespace string
	// Name is the Cluster's. Empty means "test".
	Name string
	// Labels go on the Cluster.
	Labels map[string]string
	// ControlPlane is the number of control-plane Machines. Zero means an externally managed control plane.
	ControlPlane int32
	// Workers are its MachineDeployments.
	Workers []Workers
	// FromClass has Cluster API's topology controller build it, from a ClusterClass with the Cluster's name. The lab
	// needs the flag Topology. Of its Workers only Name, Replicas and MachineLabels count, and each has a class of
	// its name and the MachineDeployment <Cluster>-<Name>.
	FromClass bool
	// HealthCheckTimeout, if set, adds a MachineHealthCheck with the Cluster's name. It replaces any Machine
	// whose Node has been not Ready for so long. A silent Node counts from the end of NodeGracePeriod.
	HealthCheckTimeout time.Duration
	// Behavior is what each new node starts with, unless its Workers say otherwise.
	Behavior simnode.Behavior
	// NodeGracePeriod is how long a Node may be silent before it is marked Unknown. Zero means DefaultNodeGracePeriod.
	NodeGracePeriod time.Duration
	// PodSecurity is the level enforced in namespaces that name none. Empty means baseline.
	PodSecurity string
	// ExtraSANs are further names and addresses for the API server's certificate.
	ExtraSANs []string
	// PodTunnel is as in kube.Spec. Without it the API server reaches no pod.
	PodTunnel string
	// SelfManaged makes the management cluster itself the workload cluster: its API server gets the Nodes and pods,
	// and StopAPIServer leaves it running. A lab can have one such cluster at a time.
	SelfManaged bool
	// Tapped gives it a Tap, and its kubeconfig Secret a token that RotateKubeconfig can revoke.
	Tapped bool
	// Bare leaves out the scheduler, and all controllers but the one that makes ServiceAccounts. Nothing then places or
	// replaces pods, or minds that a Node is silent. It is for a cluster that is filled by Load, and has no Workers.
	Bare bool
}

// Cluster is a running workload cluster and its objects in the management cluster.
type Cluster struct {
	Namespace, Name string
	// Workload reaches the workload cluster as an administrator.
	Workload API
	// APIServerAddress is the host:port of its API server.
	APIServerAddress string
	// Tap stands between our managers and its API server. It is nil unless the spec says Tapped.
	Tap *tap.Tap
	// Log gives Events and OnSignal, for all simulated nodes that the cluster has ever had.
	*simnode.Log

	lab           *Lab
	management    client.Client
	spec          ClusterSpec
	plane         *kube.ControlPlane
	fleet         *simnode.Fleet
	ownsNamespace bool
	account       account
	// pristine is what the API server of a reusable cluster had at its start.
	reusable bool
	pristine kube.Snapshot

	mu      sync.Mutex
	workers map[string]Workers
}

// CreateCluster starts a workload cluster, creates its Cluster API objects and waits until WaitSettled would return.
func (l *Lab) CreateCluster(ctx context.Context, spec ClusterSpec) (*Cluster, error) {
	c := &Cluster{
		Namespace: cmp.Or(spec.Namespace, "lab-"+rand.String(6)), Name: cmp.Or(spec.Name, "test"),
		lab: l, management: l.Management.Client, spec: spec, reusable: l.mayReuse(spec), workers: map[string]Workers{},
	}
	if err := c.prepare(); err != nil {
		return nil, fmt.Errorf("creating the cluster %s: %w", c.Key(), err)
	}
	for _, step := range []func(context.Context) error{c.start, c.createNamespace, c.createObjects, c.WaitSettled} {
		if err := step(ctx); err != nil {
			l.keepLogsUnlessInterrupted(ctx)
			return nil, errors.Join(fmt.Errorf("creating the cluster %s: %w", c.Key(), err), c.Remove(ctx))
		}
	}
	return c, nil
}

// Key names the Cluster object.
func (c *Cluster) Key() client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: c.Name}
}

// prepare claims the cluster's name, and sets up all that needs no running program.
func (c *Cluster) prepare() (err error) {
	for field, value := range map[string]string{"Namespace": c.Namespace, "Name": c.Name} {
		if problems := validation.IsDNS1123Label(value); len(problems) > 0 {
			return fmt.Errorf("ClusterSpec.%s: %s", field, problems[0])
		}
	}
	l := c.lab
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.clusters[c.Key()] != nil {
		return errors.New("the lab already has it: choose another Name or Namespace")
	}
	spec := kube.Spec{
		Name: c.Name, Dir: filepath.Join(l.Dir, c.Namespace+"."+c.Name), Programs: l.programs, Etcd: l.etcd,
		ExtraSANs: c.spec.ExtraSANs, PodSecurity: cmp.Or(c.spec.PodSecurity, "baseline"), Controllers: workloadControllers,
		NodeGracePeriod: cmp.Or(c.spec.NodeGracePeriod, DefaultNodeGracePeriod), PodTunnel: c.spec.PodTunnel, Audit: l.options.Audit,
	}
	if c.spec.Bare {
		spec.Controllers, spec.NodeGracePeriod = []string{"serviceaccount-controller"}, 0
	}
	if c.plane, err = c.newPlane(spec); err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		c.plane.Close()
		return err
	}
	l.clusters[c.Key()] = c
	return nil
}

func (c *Cluster) connect() (err error) {
	if c.Workload, err = newAPI(c.plane.Admin); err != nil {
		return err
	}
	c.Workload.Kubeconfig, c.Workload.AuditLog, c.APIServerAddress = c.plane.Kubeconfig(), c.plane.AuditLog(), c.plane.Port.Address()
	kubelets, err := c.plane.User("lab-kubelets", "system:masters")
	if err != nil {
		return err
	}
	if c.fleet, err = simnode.NewFleet(c.lab.background, c.Name, kubelets); err != nil {
		return err
	}
	c.Log, c.fleet.Dir = &c.fleet.Log, c.lab.Dir
	if c.spec.Tapped {
		c.Tap, err = c.plane.Tap(managerAgent)
	}
	return err
}

func (c *Cluster) start(ctx context.Context) error {
	c.lab.say("Starting the control plane of the cluster %s", c.Key())
	if err := c.plane.StartAPIServer(ctx); err != nil {
		return err
	}
	if err := c.makePristine(ctx); err != nil {
		return err
	}
	return c.StartAPIServer(ctx)
}

// StopAPIServer kills the workload cluster's API server, with its controller manager and scheduler.
// Simulated nodes go on shutting down and booting, but cannot report it.
func (c *Cluster) StopAPIServer() { c.plane.Stop() }

// StartAPIServer brings them back, at the same address and with the same data.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	if err := c.plane.StartAPIServer(ctx); err != nil {
		return err
	}
	c.fleet.Connect()
	return c.plane.StartControllers()
}

func (c *Cluster) createNamespace(ctx context.Context) error {
	err := c.management.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}})
	c.ownsNamespace = err == nil
	return client.IgnoreAlreadyExists(err)
}

// Err reports the programs of its control plane that have ended without being told to.
func (c *Cluster) Err() error { return c.plane.Err() }

// Node returns the simulated node of the Machine with this name, or nil. Its Node has the same name.
func (c *Cluster) Node(machine string) *simnode.Node { return c.fleet.Node(machine) }

// Nodes returns all simulated nodes, sorted by name.
func (c *Cluster) Nodes() []*simnode.Node { return c.fleet.Nodes() }

// Configure changes the behavior of every simulated node that exists now.
func (c *Cluster) Configure(change func(*simnode.Behavior)) {
	for _, node := range c.Nodes() {
		node.Configure(change)
	}
}

func (c *Cluster) groups() map[string]Workers {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.workers)
}
