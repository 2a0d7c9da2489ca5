package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rolling"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
)

// turnRecheck is for a pass of another cluster that gives up its place in the queue. One that ends wakes us.
const turnRecheck = 30 * time.Second

// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=rollingreboots;rollingreboots/status,verbs=patch

// roll moves a cluster's passes on, and keeps the taints as they want them. A taint goes with no pass to ask for
// that, so a RollingReboot needs no finalizer.
func (e *env) roll(ctx context.Context, objects admission.Objects, decision admission.Decision) (time.Time, error) {
	var b batch
	for _, pass := range decision.Passes {
		if !metav1.HasLabel(pass.ObjectMeta, rebootv1.PhaseLabel) {
			continue
		}
		facts := rolling.Facts{Now: time.Now(), Cluster: objects.Cluster, Pass: pass, Requests: decision.Requests, Unreachable: objects.Unreachable}
		if err := e.movePass(ctx, &b, facts, decision); err != nil {
			return time.Time{}, err
		}
	}
	if admission.Paused(objects.Cluster, nil) == "" {
		e.taint(ctx, &b, objects, decision)
	}
	return b.again, b.err
}

func (e *env) movePass(ctx context.Context, b *batch, f rolling.Facts, decision admission.Decision) error {
	old := f.Pass.RollingReboot
	step := rolling.Next(f)
	if step.Action == rolling.AskTurn {
		// The cache can say no. Only the API server can say yes.
		turn, err := e.turnOf(ctx, e.client, old)
		if err == nil && turn.Ahead == "" {
			e.starting.Lock()
			defer e.starting.Unlock()
			turn, err = e.turnOf(ctx, e.live, old)
		}
		if err != nil {
			return err
		}
		if f.Turn = &turn; turn.Limited {
			b.comeBack(f.Now.Add(turnRecheck))
		}
		step = rolling.Next(f)
	}
	if step.Action == rolling.Write {
		b.do(func() error {
			err := e.client.Patch(ctx, step.Pass, locked.On(old))
			if err == nil {
				e.announce(ctx, step.Pass, step.Event)
			}
			return err
		})
		return nil
	}
	var finish time.Time
	if old.Phase() == rebootv1.RollingRunning && step.Status.Reason != rebootv1.StoppingReason {
		finish = decision.Finish(f.Pass)
	}
	if status := report.Pass(old, step.Status, &f.Pass.Counts, finish); !equality.Semantic.DeepEqual(status, old.Status) {
		b.do(func() error { return e.writePassStatus(ctx, old, status) })
	}
	b.comeBack(step.WakeAt)
	return nil
}

func (e *env) turnOf(ctx context.Context, reader client.Reader, own *rebootv1.RollingReboot) (rolling.Turn, error) {
	rivals, limit, err := snapshot.Rivals(ctx, reader, e.client, e.Workloads, own.Namespace, e.MaxPasses)
	if err != nil {
		return rolling.Turn{}, err
	}
	return rolling.TurnOf(own, rivals, limit, time.Now()), nil
}

// taint also clears the Nodes whose Machines are gone.
func (e *env) taint(ctx context.Context, b *batch, objects admission.Objects, decision admission.Decision) {
	wanted := map[string]bool{}
	for _, v := range decision.Verdicts {
		switch {
		case v.Node == nil:
		case admission.Paused(objects.Cluster, v.Machine) != "":
			wanted[v.Node.Name] = marks.Tainted(v.Node)
		case v.Taint:
			wanted[v.Node.Name] = true
		}
	}
	for i := range objects.Nodes {
		if node := &objects.Nodes[i]; marks.Tainted(node) != wanted[node.Name] {
			b.do(func() error {
				return e.editNode(ctx, objects.Cluster, node, func(n *corev1.Node) { marks.Taint(n, wanted[n.Name]) })
			})
		}
	}
}
