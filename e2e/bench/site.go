package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/audit"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pause"
)

const (
	// group is each cluster's one MachineDeployment.
	group = "workers"

	quickBoot = 200 * time.Millisecond
	// endlessBoot makes a node hold its slot, until it is given another time.
	endlessBoot = 24 * time.Hour
)

func bootsIn(d time.Duration) func(*simnode.Behavior) {
	return func(b *simnode.Behavior) { b.BootTime = d }
}

// shape describes a cluster.
type shape struct {
	// name is also its namespace.
	name string
	// running Machines have a simulated node and are reconciled by Cluster API. If there are static ones too, which are
	// only objects, the cluster is bare and every Node is given its pods.
	running, static int
	behavior        simnode.Behavior
	// slots and windows are its policy's.
	slots   int
	windows []string
	tapped  bool
}

// site is a workload cluster whose promises are checked.
type site struct {
	*lab.Cluster
	shape
	rig     *rig
	checker *checker.Checker
}

func liveLabel() map[string]string { return map[string]string{clusterv1.WatchLabel: live} }

// build returns once the manager has taken the cluster in.
func (r *rig) build(ctx context.Context, shape shape) (*site, error) {
	r.say("Building the cluster %s of %d Machines", shape.name, shape.running+shape.static)
	spec := lab.ClusterSpec{
		Namespace: shape.name, Name: shape.name, Labels: liveLabel(), Behavior: shape.behavior, Bare: shape.static > 0, Tapped: shape.tapped,
	}
	if !spec.Bare {
		spec.Workers = []lab.Workers{{Name: group, Replicas: int32(shape.running), MachineLabels: liveLabel(),
			Edit: func(d *clusterv1.MachineDeployment) { d.Labels[clusterv1.WatchLabel] = live }}}
	}
	cluster, err := r.lab.CreateCluster(ctx, spec)
	if err != nil {
		return nil, err
	}
	s := &site{Cluster: cluster, shape: shape, rig: r}
	r.logs.Add(s.name, s.Workload.AuditLog)
	for _, step := range []func(context.Context) error{s.fill, s.enlargeNodes, s.addPolicy, s.awaitSeen, s.check} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("building the cluster %s: %w", s.name, err)
		}
	}
	return s, nil
}

func (s *site) object(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
}

func (s *site) addPolicy(ctx context.Context) error {
	return s.rig.management.Create(ctx, &rebootv1.RebootPolicy{
		ObjectMeta: s.object("all"),
		Spec:       rebootv1.RebootPolicySpec{MaxUnavailable: new(intstr.FromInt(s.slots)), Windows: s.windows},
	})
}

// awaitSeen waits for the conditions that a policy brings, which are no part of any reboot.
func (s *site) awaitSeen(ctx context.Context) error {
	return s.awaitMachines(ctx, s.running+s.static, "to have our conditions", func(m *clusterv1.Machine) bool {
		return meta.FindStatusCondition(m.Status.Conditions, rebootv1.BootUpToDateCondition) != nil
	})
}

// awaitWaiting waits until so many Machines give a reason, and then until the manager has no more to write.
func (s *site) awaitWaiting(ctx context.Context, count int, reason string) error {
	err := s.awaitMachines(ctx, count, "to wait as "+reason, func(m *clusterv1.Machine) bool {
		allowed := meta.FindStatusCondition(m.Status.Conditions, rebootv1.RebootAllowedCondition)
		return allowed != nil && allowed.Reason == reason
	})
	if err != nil {
		return err
	}
	return s.rig.awaitLull(ctx, s.concerns)
}

// awaitMachines lists them only in a pause of the manager's writes, since to list thousands would slow it down.
func (s *site) awaitMachines(ctx context.Context, count int, what string, holds func(*clusterv1.Machine) bool) error {
	return s.rig.await(ctx, func() (string, error) {
		missing := fmt.Sprintf("%d Machines of %s %s", count, s.name, what)
		recent, err := s.rig.logs.Between(time.Now().Add(-gap), time.Now())
		if err != nil || len(recent.Of(audit.Write).Where(s.concerns)) > 0 {
			return missing, err
		}
		machines, err := s.Machines(ctx)
		found := 0
		for i := range machines {
			if holds(&machines[i]) {
				found++
			}
		}
		if found != count {
			return fmt.Sprintf("%s, and not %d", missing, found), err
		}
		return "", err
	})
}

// concerns reports whether a request went to this cluster, or to its namespace in the management cluster.
func (s *site) concerns(r audit.Request) bool {
	return r.Server == s.name || r.Server == audit.Management && r.Object.Namespace == s.Namespace
}

func (s *site) check(ctx context.Context) (err error) {
	s.checker, err = checker.Start(ctx, checker.Options{
		Management: s.rig.lab.Management.Config, Workload: s.Workload.Config, Namespace: s.Namespace, Cluster: s.Name,
	})
	if err != nil {
		return err
	}
	s.OnSignal(func(e simnode.Event) { s.checker.Signalled(e.Node, e.BootID) })
	s.rig.mu.Lock()
	defer s.rig.mu.Unlock()
	s.rig.sites = append(s.rig.sites, s)
	return nil
}

// judge comes after all timing, since the checker does its work when it is asked.
func (s *site) judge(ctx context.Context) error {
	violations, err := s.checker.Finish(ctx)
	for _, v := range violations {
		err = errors.Join(err, fmt.Errorf("broken promise in %s: %s", s.name, v))
	}
	return errors.Join(err, s.Err())
}

// request asks for one reboot, as a person would.
func (s *site) request(ctx context.Context, machine string, override ...rebootv1.Override) error {
	return s.rig.management.Create(ctx, &rebootv1.MachineReboot{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, GenerateName: machine + "-"},
		Spec:       rebootv1.MachineRebootSpec{MachineName: machine, Override: override},
	})
}

// nextSecond waits for a time that an annotation can give, and that is later than all that has happened.
func nextSecond(ctx context.Context) (time.Time, error) {
	at := time.Now().Truncate(time.Second).Add(time.Second)
	return at, pause.For(ctx, time.Until(at))
}

// requestGroup asks for a reboot of every Machine that has not booted since a time.
func (s *site) requestGroup(ctx context.Context, at time.Time) error {
	return s.annotate(ctx, &clusterv1.MachineDeployment{ObjectMeta: s.object(group)}, at)
}

func (s *site) annotate(ctx context.Context, object client.Object, requestedAt time.Time) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, rebootv1.RequestedAtAnnotation, requestedAt.UTC().Format(time.RFC3339))
	return s.rig.management.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}
