package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

const (
	maxUnavailable = 2
	rollTimeout    = 10 * time.Minute
	// noticeTimeout is how long the manager may take to see a change of policy.
	noticeTimeout = time.Minute
)

var web = lab.App{Name: "web", Replicas: 6, MinAvailable: 5}

// show is one run of the demo.
type show struct {
	out        io.Writer
	management client.Client
	cluster    *lab.Cluster
	checker    *checker.Checker
	policy     *rebootv1.RebootPolicy
	before     []row
}

func demo(ctx context.Context, out io.Writer) error {
	say(out, "== Starting the lab: real Kubernetes control planes and Cluster API, simulated machines")
	l, err := lab.Start(ctx, lab.Options{Progress: out})
	if err != nil {
		return err
	}
	defer l.Stop()
	err = errors.Join(runDemo(ctx, out, l), l.Err())
	if err != nil && ctx.Err() == nil {
		l.KeepLogs()
	}
	say(out, "\n== Tearing down")
	return err
}

func runDemo(ctx context.Context, out io.Writer, l *lab.Lab) error {
	cluster, err := l.CreateCluster(ctx, demoCluster())
	if err != nil {
		return err
	}
	s := &show{out: out, management: l.Management.Client, cluster: cluster}
	s.checker, err = checker.Start(ctx, checker.Options{
		Management: l.Management.Config, Workload: cluster.Workload.Config, Namespace: cluster.Namespace, Cluster: cluster.Name,
	})
	if err != nil {
		return err
	}
	defer s.checker.Stop()
	cluster.OnSignal(func(e simnode.Event) { s.checker.Signalled(e.Node, e.BootID) })

	for _, step := range []func(context.Context) error{s.deploy, s.applyPolicy, s.askTooEarly, s.openWindow, s.annotate, s.watch, s.verify} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *show) deploy(ctx context.Context) (err error) {
	say(s.out, "\n== Running %d pods, with a PodDisruptionBudget that keeps %d available", web.Replicas, web.MinAvailable)
	if err := s.cluster.Deploy(ctx, web); err != nil {
		return err
	}
	if s.before, err = s.readRows(ctx); err != nil {
		return err
	}
	say(s.out, "%s", strings.Join(table(s.before), "\n"))
	return nil
}

func weekday(daysFromNow int) string {
	return time.Now().UTC().AddDate(0, 0, daysFromNow).Format("Mon")
}

func (s *show) applyPolicy(ctx context.Context) error {
	window := weekday(3) + " 02:00-04:00 UTC"
	say(s.out, "\n== Applying a RebootPolicy: maxUnavailable %d, window %q", maxUnavailable, window)
	s.policy = &rebootv1.RebootPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: "workers"},
		Spec: rebootv1.RebootPolicySpec{
			MachineSelector: &metav1.LabelSelector{MatchLabels: map[string]string{clusterv1.MachineDeploymentNameLabel: deploymentName}},
			MaxUnavailable:  new(intstr.FromInt32(maxUnavailable)),
			Windows:         []string{window},
		},
	}
	return s.management.Create(ctx, s.policy)
}

func (s *show) askTooEarly(ctx context.Context) error {
	machine := s.before[0].machine
	say(s.out, "\n== Asking to reboot %s with start: Immediately, outside the window", machine)
	ask := func(options ...client.CreateOption) error {
		return s.management.Create(ctx, &rebootv1.MachineReboot{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: "right-now"},
			Spec:       rebootv1.MachineRebootSpec{MachineName: machine, Start: rebootv1.StartImmediately},
		}, options...)
	}
	// Dry runs come first, so that nothing reboots if the manager has not seen the policy yet.
	var answer error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, noticeTimeout, true, func(context.Context) (bool, error) {
		answer = ask(client.DryRunAll)
		return refusedForWindow(answer), nil
	})
	if err == nil {
		answer = ask()
	}
	if err != nil || !refusedForWindow(answer) {
		return errors.Join(errors.New("the request was not refused for its window"), answer, err)
	}
	say(s.out, "Refused: %v", answer)
	return nil
}

// refusedForWindow tells the webhook's verdict from a failure to reach it.
func refusedForWindow(err error) bool {
	return err != nil && strings.Contains(err.Error(), "denied the request") && strings.Contains(strings.ToLower(err.Error()), "window")
}

func (s *show) openWindow(ctx context.Context) error {
	// Tomorrow is included for a demo that runs across midnight.
	window := weekday(0) + "," + weekday(1) + " UTC"
	say(s.out, "\n== Changing the window to %q, which is open", window)
	before := s.policy.DeepCopy()
	s.policy.Spec.Windows = []string{window}
	return s.management.Patch(ctx, s.policy, client.MergeFrom(before))
}

func (s *show) annotate(ctx context.Context) error {
	now := time.Now().UTC().Format(time.RFC3339)
	say(s.out, "\n== kubectl annotate machinedeployment %s %s=%s", deploymentName, rebootv1.RequestedAtAnnotation, now)
	deployment := &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: deploymentName}}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, rebootv1.RequestedAtAnnotation, now)
	return s.management.Patch(ctx, deployment, client.RawPatch(types.MergePatchType, patch))
}

func (s *show) watch(ctx context.Context) error {
	screen := newScreen(s.out)
	err := wait.PollUntilContextTimeout(ctx, 2*pollInterval, rollTimeout, true, func(ctx context.Context) (bool, error) {
		rows, err := s.readRows(ctx)
		if err != nil {
			return false, err
		}
		screen.update(rows)
		return rolled(rows)
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("the reboots did not finish within %s", rollTimeout)
	}
	return err
}

func rolled(rows []row) (bool, error) {
	succeeded := 0
	for _, r := range rows {
		if r.phase == rebootv1.PhaseFailed || r.phase == rebootv1.PhaseCancelled {
			return false, fmt.Errorf("the reboot of %s is %s: %s", r.machine, r.phase, r.detail)
		}
		if r.phase == rebootv1.PhaseSucceeded {
			succeeded++
		}
	}
	return succeeded == workerCount, nil
}
