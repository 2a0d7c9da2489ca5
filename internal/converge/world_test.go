package converge_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// The world's policy has the window 10:00-12:00 and one slot. Its clock starts at 10:30.
var dawn = time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)

const path = "/etc/example.conf"

// world is a few Machines and all around them, in memory. It runs the real admission, lifecycle and convergence one
// write at a time, and checks the promises at each.
type world struct {
	Gomega
	now      time.Time
	cluster  *clusterv1.Cluster
	policy   rebootv1.RebootPolicy
	profiles []rebootv1.HostProfile
	records  []rebootv1.MachineReboot
	hosts    []*host

	// crashAtSend loses the next order before its pod exists, and crashAtSecret after.
	crashAtSend, crashAtSecret bool
	// refusal is the API server's answer to every pod, and nodeRefusal to a write of labels and taints.
	refusal, nodeRefusal string
	// off is the manager's switch for profiles.
	off bool
	// mostAtOnce is the most Machines that have had an apply pod at one time.
	mostAtOnce, writes int
	wakeAt             time.Time
}

func newWorld(g Gomega, machines int) *world {
	w := &world{Gomega: g, now: dawn, cluster: &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "demo"}}}
	w.policy.Name, w.policy.Spec.Windows = "mornings", []string{"10:00-12:00"}
	for range machines {
		w.addHost()
	}
	return w
}

func (w *world) addHost() *host {
	w.hosts = append(w.hosts, newHost(fmt.Sprint("w", len(w.hosts)), dawn.AddDate(0, -1, 0)))
	return w.hosts[len(w.hosts)-1]
}

func (w *world) host(name string) *host {
	return w.hosts[slices.IndexFunc(w.hosts, func(h *host) bool { return h.machine.Name == name })]
}

// profile returns one to edit, and creates it if need be.
func (w *world) profile(name string) *rebootv1.HostProfile {
	if i := slices.IndexFunc(w.profiles, func(p rebootv1.HostProfile) bool { return p.Name == name }); i >= 0 {
		return &w.profiles[i]
	}
	w.profiles = append(w.profiles, rebootv1.HostProfile{ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{rebootv1.RestoreFinalizer}}})
	return w.profile(name)
}

// set gives the profile "base" one file, whose change needs an action.
func (w *world) set(content string, action rebootv1.HostAction) *rebootv1.HostProfile {
	p := w.profile("base")
	p.Spec.Files, p.Spec.Units = []rebootv1.HostFile{{Path: path, Content: &content, Action: action}}, nil
	if action == rebootv1.HostRestart {
		p.Spec.Units = []rebootv1.HostUnit{{Name: "example.service", RestartOn: []string{path}}}
	}
	return p
}

func (w *world) retry() {
	w.now = w.now.Add(2 * time.Second)
	for i := range w.profiles {
		metav1.SetMetaDataAnnotation(&w.profiles[i].ObjectMeta, rebootv1.RetryAtAnnotation, w.now.Format(time.RFC3339))
	}
	w.now = w.now.Add(2 * time.Second)
}

func (w *world) requestReboot(h *host, override ...rebootv1.Override) {
	w.records = append(w.records, rebootv1.MachineReboot{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("request-", len(w.records), "-", w.writes), CreationTimestamp: metav1.NewTime(w.now)},
		Spec:       rebootv1.MachineRebootSpec{MachineName: h.machine.Name, BootID: h.bootID(), Override: override},
	})
}

func (w *world) objects() admission.Objects {
	o := admission.Objects{
		Cluster: w.cluster, Policies: []rebootv1.RebootPolicy{w.policy}, AllNodes: true, ProfilesOff: w.off,
		Profiles: slices.Clone(w.profiles), Reboots: slices.Clone(w.records),
	}
	for _, h := range w.hosts {
		o.Machines, o.Nodes = append(o.Machines, *h.machine.DeepCopy()), append(o.Nodes, *h.node.DeepCopy())
	}
	return o
}

// step makes one write, by the first actor from some place on that has one to make.
func (w *world) step(from int) bool {
	w.now = w.now.Add(time.Millisecond)
	for _, h := range w.hosts {
		h.report(w.now)
	}
	for _, v := range admission.Decide(w.objects(), w.now).Verdicts {
		machine := w.host(v.Machine.Name).machine
		machine.Status.Conditions, _ = report.Merge(machine.Status.Conditions, report.Machine(v), machine.Generation)
	}
	objects := w.objects()
	decision := admission.Decide(objects, w.now)
	w.wakeAt = decision.WakeAt

	var actors []func() bool
	for _, v := range decision.Verdicts {
		actors = append(actors, func() bool { return !w.off && w.converge(v) })
	}
	for _, r := range decision.Requests {
		actors = append(actors, func() bool { return w.admit(r) })
	}
	for i := range w.records {
		actors = append(actors, func() bool { return w.carryOut(objects, i) })
	}
	for _, h := range w.hosts {
		actors = append(actors, func() bool { return h.run(w.now) })
	}
	actors = append(actors, w.finalize)
	for i := range actors {
		if actors[(from+i)%len(actors)]() {
			w.writes++
			w.checkPromises()
			return true
		}
	}
	return false
}

// finalize plays the HostProfile's own controller.
func (w *world) finalize() bool {
	before := len(w.profiles)
	w.profiles = slices.DeleteFunc(w.profiles, func(p rebootv1.HostProfile) bool {
		return !p.DeletionTimestamp.IsZero() && !slices.ContainsFunc(w.hosts, func(h *host) bool { return h.state().Has(p.Name) })
	})
	return len(w.profiles) != before
}

// runUntil stops as soon as something holds. Time passes only to the moments that were asked for, and not beyond a span.
func (w *world) runUntil(span time.Duration, holds func() bool) bool {
	const mostWrites = 1500
	end := w.now.Add(span)
	for n := 0; !holds(); n++ {
		w.Expect(n).To(BeNumerically("<", mostWrites), "it never rests")
		if w.step(0) {
			continue
		}
		if w.wakeAt.IsZero() || w.wakeAt.After(end) {
			w.now = end
			return false
		}
		w.Expect(w.wakeAt).To(BeTemporally(">", w.now), "a wait ends in the future")
		w.now = w.wakeAt
	}
	return true
}

func (w *world) pass(span time.Duration) {
	w.runUntil(span, func() bool { return false })
}

func (w *world) reach(h *host, step stored.UpdateStep) {
	w.Expect(w.runUntil(time.Hour, func() bool { return h.state().Update != nil && h.state().Update.Step == step })).To(BeTrue(), "it never reached %s", step)
}

func (w *world) wake(at time.Time) {
	w.wakeAt = rules.Earliest(w.wakeAt, at)
}

// says returns a condition of a Machine, by default HostProfileUpToDate.
func (h *host) says(kind ...string) string {
	c := meta.FindStatusCondition(h.machine.Status.Conditions, append(kind, rebootv1.HostProfileUpToDateCondition)[0])
	if c == nil {
		return ""
	}
	return c.Reason + ": " + c.Message
}

// outcomes lists the phase and reason of each of a Machine's records.
func (w *world) outcomes(h *host) []string {
	var outcomes []string
	for i := range w.records {
		if record := &w.records[i]; record.Spec.MachineName == h.machine.Name {
			progress, _ := stored.ProgressOf(record)
			outcomes = append(outcomes, string(record.Phase())+"/"+progress.Cause.Reason)
		}
	}
	return outcomes
}

// contents lists what each host has in the file that set writes.
func (w *world) contents() []string {
	contents := make([]string, len(w.hosts))
	for i, h := range w.hosts {
		contents[i] = h.content()
	}
	return contents
}
