// Package follow shows the progress of requests until they end.
package follow

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Outcome is how a wait has ended.
type Outcome struct {
	Result Result
	// Summary counts the requests by result.
	Summary string
	// Objects are the requests as last seen, in the order given.
	Objects []client.Object
}

// request is a MachineReboot or RollingReboot that is waited for.
type request struct {
	target.Target
	state
	object client.Object
	// machines holds, by record, those of a pass that have left the queue.
	machines map[string]machine
}

type machine struct {
	name string
	state
}

type key struct {
	kind            target.Kind
	namespace, name string
}

type follower struct {
	requests []*request
	byKey    map[key]*request
	screen   screen
	// listed has the kinds that have been read at least once, and lost those that cannot be just now.
	listed, lost map[target.Kind]bool
	// refused has the time since which each list of a kind has been refused.
	refused map[target.Kind]time.Time
}

// refusalGrace outlasts the start of an API server, which refuses everything for a moment.
const refusalGrace = 2 * time.Minute

func newFollower(targets []target.Target, out io.Writer) *follower {
	f := &follower{
		byKey: map[key]*request{}, screen: newScreen(out),
		listed: map[target.Kind]bool{}, lost: map[target.Kind]bool{}, refused: map[target.Kind]time.Time{},
	}
	for _, t := range targets {
		r := &request{Target: t, state: state{result: Unfinished}, machines: map[string]machine{}}
		f.requests, f.byKey[key{t.Kind, t.Namespace, t.Name}] = append(f.requests, r), r
	}
	return f
}

// Wait returns when all requests have ended, or ctx has. It changes nothing.
func Wait(ctx context.Context, c client.WithWatch, targets []target.Target, out io.Writer) (Outcome, error) {
	f := newFollower(targets, out)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	inbox := startFeeds(ctx, c, targets)
	for ctx.Err() == nil && slices.Contains(f.results(), Unfinished) {
		select {
		case <-ctx.Done():
		case n := <-inbox:
			if err := f.take(n); err != nil {
				return Outcome{}, err
			}
			f.screen.draw(f.requests)
		}
	}
	f.screen.finish(f.requests)
	outcome := Outcome{Result: slices.Max(f.results()), Summary: tally(f.results())}
	for _, r := range f.requests {
		if r.object != nil {
			outcome.Objects = append(outcome.Objects, r.object)
		}
	}
	return outcome, nil
}

func startFeeds(ctx context.Context, c client.WithWatch, targets []target.Target) <-chan news {
	inbox, namespace := make(chan news), targets[0].Namespace
	if slices.ContainsFunc(targets, func(t target.Target) bool { return t.Namespace != namespace }) {
		namespace = ""
	}
	go feed{c, namespace, target.MachineReboot, func() client.ObjectList { return &rebootv1.MachineRebootList{} }, inbox}.run(ctx)
	if slices.ContainsFunc(targets, func(t target.Target) bool { return t.Kind == target.RollingReboot }) {
		go feed{c, namespace, target.RollingReboot, func() client.ObjectList { return &rebootv1.RollingRebootList{} }, inbox}.run(ctx)
	}
	return inbox
}

func (f *follower) results() []Result {
	results := make([]Result, len(f.requests))
	for i, r := range f.requests {
		results[i] = r.result
	}
	return results
}

func (f *follower) take(n news) error {
	if n.err != nil {
		return f.lose(n.kind, n.err, time.Now())
	}
	present := map[*request]bool{}
	for _, object := range n.objects {
		switch o := object.(type) {
		case *rebootv1.MachineReboot:
			present[f.update(target.OfReboot(o), o, stateOfReboot(o), n.deleted)] = true
			f.updateMachine(o, n.deleted)
		case *rebootv1.RollingReboot:
			present[f.update(target.OfPass(o), o, stateOfPass(o), n.deleted)] = true
		}
	}
	if !n.complete {
		return nil
	}
	if f.lost[n.kind] && len(f.lost) == 1 {
		f.screen.notice("In touch with the management cluster again")
	}
	delete(f.lost, n.kind)
	delete(f.refused, n.kind)
	f.listed[n.kind] = true
	for _, r := range f.requests {
		if r.Kind == n.kind && !present[r] {
			f.set(r, deleted)
		}
	}
	return nil
}

// lose gives up only on a right that was never there, or a refusal that lasts, as when a token has expired.
func (f *follower) lose(kind target.Kind, err error, now time.Time) error {
	since := now
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) {
		since = cmp.Or(f.refused[kind], now)
		f.refused[kind] = since
	} else {
		delete(f.refused, kind)
	}
	if (apierrors.IsForbidden(err) && !f.listed[kind]) || now.Sub(since) > refusalGrace {
		if slices.ContainsFunc(f.requests, func(r *request) bool { return r.Kind == kind }) {
			return management.Cure(err)
		}
		// The records only add detail to a pass.
		return nil
	}
	if len(f.lost) == 0 {
		f.screen.notice("Out of touch, and trying again: " + management.Cure(err).Error())
	}
	f.lost[kind] = true
	return nil
}

var deleted = state{phase: "Deleted", message: "It was deleted, pruned or moved before its result was seen", result: Cancelled}

// update returns nil for an object that is not waited for.
func (f *follower) update(t target.Target, object client.Object, now state, gone bool) *request {
	r := f.byKey[key{t.Kind, t.Namespace, t.Name}]
	if r == nil || r.result != Unfinished {
		return r
	}
	if gone && now.result == Unfinished {
		now = deleted
	}
	r.object = object
	f.set(r, now)
	return r
}

func (f *follower) set(r *request, now state) {
	if r.result == Unfinished && r.state != now {
		r.state = now
		f.screen.changed(r.line())
	}
}

func (f *follower) updateMachine(record *rebootv1.MachineReboot, gone bool) {
	pass := f.byKey[key{target.RollingReboot, record.Namespace, stored.OriginOf(record).Pass}]
	if pass == nil {
		return
	}
	now := machine{record.Spec.MachineName, stateOfReboot(record)}
	before, known := pass.machines[record.Name]
	switch {
	case gone:
		delete(pass.machines, record.Name)
	// Thousands may queue, or be withdrawn at once, and the pass's own line speaks for them.
	case !known && !record.Status.Phase.UnderWay() && record.Status.Phase != rebootv1.PhaseSucceeded:
	default:
		pass.machines[record.Name] = now
		if before.phase != now.phase || before.reason != now.reason {
			f.screen.changed(now.line())
		}
	}
}

func (r *request) line() string {
	name := r.Target.String()
	if record, ok := r.object.(*rebootv1.MachineReboot); ok {
		name = "Machine " + r.Namespace + "/" + record.Spec.MachineName
	}
	return name + " " + r.state.String()
}

func (m machine) line() string {
	return "  Machine " + m.name + " " + m.String()
}

// underWay returns those of a pass's Machines that hold a slot.
func (r *request) underWay() []machine {
	found := slices.DeleteFunc(slices.Collect(maps.Values(r.machines)), func(m machine) bool { return !rebootv1.Phase(m.phase).UnderWay() })
	slices.SortFunc(found, func(a, b machine) int { return cmp.Compare(a.name, b.name) })
	return found
}
