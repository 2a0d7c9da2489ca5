package simulation

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rolling"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	policyName  = "rules"
	bootSeconds = 120
)

var errRefused = errors.New("the webhook refused the record")

// people is what those who run the cluster have written down.
type people struct {
	rules rules
	// asked numbers their requests, and helped counts the times that they stepped in.
	asked, helped int
}

// editRules writes the policy and the Cluster's hold as the changed rules say.
func (w *world) editRules(change func(*rules)) {
	before := w.rules
	change(&w.rules)
	w.log("a person", "sets the rules: "+w.rules.String())
	if before.Held != w.rules.Held {
		clusters.edit(w, clusterName, func(cluster *clusterv1.Cluster) {
			if delete(cluster.Annotations, rebootv1.HoldAnnotation); w.rules.Held {
				metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, rebootv1.HoldAnnotation, "wait")
			}
		})
	}
	policy := &rebootv1.RebootPolicy{ObjectMeta: metav1.ObjectMeta{Name: policyName}}
	if old := w.api.policies.get(policyName); old != nil {
		policy.ObjectMeta = old.ObjectMeta
		policy.Generation++
	}
	if policy.Spec = w.rules.spec(); w.rules.Removed {
		policies.remove(w, policyName)
	} else {
		policies.put(w, policy)
	}
	w.oracle.noteRules()
}

// spec has short timeouts, since the manager polls while it waits for most of them.
func (r rules) spec() rebootv1.RebootPolicySpec {
	spec := rebootv1.RebootPolicySpec{
		Paused: r.Paused, MaxUnavailable: new(intstr.FromInt(r.Limit)),
		Windows:  []string{fmt.Sprintf("%02d:00-%02d:00", r.Opens, r.Closes)},
		Timeouts: &rebootv1.Timeouts{DrainSeconds: new(int32(8)), SignalSeconds: new(int32(20)), BootSeconds: new(int32(bootSeconds))},
	}
	if r.Percent {
		spec.MaxUnavailable = new(intstr.FromString(fmt.Sprint(r.Limit, "%")))
	}
	if r.ClusterLimit > 0 {
		spec.MaxUnavailablePerCluster = new(intstr.FromInt(r.ClusterLimit))
	}
	if !r.FrozenUntil.IsZero() {
		spec.Freezes = []rebootv1.Freeze{{From: metav1.NewTime(r.FrozenFrom), Until: metav1.NewTime(r.FrozenUntil)}}
	}
	return spec
}

// bootByWebhook is the boot that the webhook pins a record to, or empty if it refuses the record.
func (w *world) bootByWebhook(machine *clusterv1.Machine) string {
	if node := w.api.nodes.get(machine.Status.NodeRef.Name); node != nil {
		return node.Status.NodeInfo.BootID
	}
	return ""
}

func (w *world) askByRecord(h *host, start rebootv1.StartMode) bool {
	bootID := w.bootByWebhook(w.api.machines.get(h.name))
	if bootID == "" {
		return false
	}
	w.asked++
	record := &rebootv1.MachineReboot{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(h.name, "-request-", w.asked)},
		Spec:       rebootv1.MachineRebootSpec{MachineName: h.name, BootID: bootID, Start: start},
	}
	var covering []string
	if !w.rules.Removed {
		covering = []string{policyName}
	}
	lifecycle.Enrol(record, w.api.clusters.get(clusterName), covering, w.wallClock())
	records.put(w, record)
	w.oracle.asked(h, start != rebootv1.StartImmediately)
	return true
}

func (w *world) askByAnnotation(h *host) bool {
	now := w.stamp().Format(time.RFC3339)
	if w.api.machines.get(h.name).Annotations[rebootv1.RequestedAtAnnotation] == now {
		return false
	}
	machines.edit(w, h.name, func(machine *clusterv1.Machine) {
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, rebootv1.RequestedAtAnnotation, now)
	})
	w.oracle.askedByTime(h)
	return true
}

func (w *world) askByPass(g *group) bool {
	if g.name == controlPlane {
		return false
	}
	w.asked++
	g.passes++
	pass := &rebootv1.RollingReboot{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pass-", w.asked), CreationTimestamp: w.stamp()},
		Spec: rebootv1.RollingRebootSpec{
			Target: rebootv1.RollingTarget{Kind: "MachineDeployment", Name: g.name}, BootedBefore: new(w.stamp()), EarlyTaint: new(false),
		},
	}
	passes.put(w, rolling.Adopt(pass, w.api.clusters.get(clusterName), w.wallClock()))
	for _, h := range w.hosts {
		if h.group == g {
			w.oracle.askedByTime(h)
		}
	}
	return true
}

// openRecord is a Machine's unfinished record, the one under way if there is one.
func (w *world) openRecord(h *host) (found *rebootv1.MachineReboot) {
	for i := range w.api.records.items {
		if r := &w.api.records.items[i]; r.Spec.MachineName == h.name && !r.Phase().Finished() && (found == nil || r.Phase().UnderWay()) {
			found = r
		}
	}
	return found
}

func (w *world) cancel(record *rebootv1.MachineReboot) {
	w.oracle.gaveUp(record)
	records.edit(w, record.Name, func(r *rebootv1.MachineReboot) { r.Spec.Cancel, r.Generation = true, r.Generation+1 })
}

// operate does what the manager, by design, leaves to a person, and reports whether there was any such thing.
func (w *world) operate() bool {
	const patience = 10
	if slow := w.oracle.tooSlow(); slow != "" && w.settled() && w.oracle.unfinished() != "" {
		w.counts["stops after a reboot that outlasted the window"]++
		records.remove(w, slow)
		return true
	}
	i := slices.IndexFunc(w.api.records.items, func(r rebootv1.MachineReboot) bool {
		ready := meta.FindStatusCondition(r.Status.Conditions, rebootv1.ReadyCondition)
		return r.Phase() == rebootv1.PhasePending && ready != nil && ready.Reason == rebootv1.TooManyFailuresReason
	})
	if i < 0 || w.helped == patience || !w.settled() {
		return false
	}
	w.helped++
	w.counts["stops after too many failures"]++
	w.log("a person", "sees to the failures")
	if progress, _ := stored.ProgressOf(&w.api.records.items[i]); progress.GaveUp {
		w.cancel(&w.api.records.items[i])
	}
	clusters.edit(w, clusterName, func(cluster *clusterv1.Cluster) {
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, rebootv1.FailuresAcknowledgedAtAnnotation, w.stamp().Add(2*mostSkew).Format(time.RFC3339))
	})
	w.unsettle(4 * mostSkew)
	return true
}

// unsettle excuses the manager from knowing the truth for a while, at whose end it looks at everything.
func (w *world) unsettle(lasts time.Duration) {
	w.unsettled++
	w.after(lasts, func() {
		w.unsettled--
		w.wakeManagers()
	})
}

func (w *world) wakeManagers() {
	for _, m := range w.managers {
		m.wakeAll()
	}
}
