package lifecycle_test

import (
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// happening is something that befalls a reboot. Its weight is how often it is drawn.
type happening struct {
	name   string
	weight int
	do     func(*world)
}

func (w *world) undergo(h happening) {
	w.story = append(w.story, h.name)
	h.do(w)
}

// choose draws one of some words, and adds it to the story.
func choose[T ~string](t *rapid.T, w *world, name string, from ...T) T {
	chosen := rapid.SampledFrom(from).Draw(t, name)
	w.story = append(w.story, name+"="+string(chosen))
	return chosen
}

func later(d time.Duration) func(*world) {
	return func(w *world) { w.now = w.now.Add(d) }
}

var happenings = []happening{
	{"the manager makes one write", 14, func(w *world) { w.step() }},
	{"the manager runs for a second", 10, func(w *world) { w.pass(time.Second) }},
	{"the manager will crash at the point of no return", 1, func(w *world) { w.crashAtIssue = true }},
	{"a minute passes", 3, later(time.Minute)},
	{"six minutes pass", 3, later(6 * time.Minute)},
	{"half an hour passes", 3, later(30 * time.Minute)},
	{"the window is about to close", 1, func(w *world) { w.now = w.comingClose().Add(-4 * time.Second) }},
	{"the next window opens", 2, (*world).skipToNextWindow},

	{"the order is carried out", 4, (*world).orderIsObeyed},
	{"Metal3 begins to power off", 1, (*world).operatorBegins},
	{"the helper finds the host busy", 1, func(w *world) { w.helperDeclines(busy) }},
	{"the helper cannot confirm", 1, func(w *world) { w.helperRuns(); w.helperIsUnsure() }},
	{"the helper fails", 2, func(w *world) { w.helperDeclines("operation not permitted") }},
	{"the pod is deleted", 2, func(w *world) { w.pod = nil }},
	{"the host boots", 1, (*world).hostBoots},
	{"the kubelet reports", 5, func(w *world) { w.now = w.now.Add(time.Second); w.kubeletReports() }},
	{"the Node goes quiet", 1, (*world).nodeGoesQuiet},
	{"the Node is deleted", 1, (*world).nodeIsDeleted},
	{"a pod lands", 1, func(w *world) { w.occupied = true }},
	{"the pod is deleted as another lands", 1, func(w *world) { w.pod, w.occupied = nil, true }},

	{"a job lands", 1, (*world).jobLands},
	{"the job ends", 2, (*world).jobEnds},
	{"the hooks succeed", 5, func(w *world) { w.jobsEnd(lifecycle.JobSucceeded) }},
	{"the hooks fail", 2, func(w *world) { w.jobsEnd(lifecycle.JobFailed) }},
	{"someone deletes the failed Jobs", 1, (*world).deleteFailedJobs},
	{"a controller holds the drain", 1, func(w *world) { w.annotate(rebootv1.PreDrainHookPrefix+"db", "") }},
	{"a controller holds the uncordon", 1, func(w *world) { w.annotate(rebootv1.PostBootHookPrefix+"db", "") }},
	{"a rollout is announced", 1, (*world).rolloutIsAnnounced},
	{"a rollout begins", 1, (*world).rolloutBegins},
	{"the health check is content", 1, (*world).recovers},

	{"Jobs are refused", 1, func(w *world) { w.jobRefusal = "quota" }},
	{"lists fail", 1, func(w *world) { w.listFault = "forbidden" }},
	{"the GPUs are gone", 2, func(w *world) { w.offerGPUs("0") }},
	{"a workload is down", 2, func(w *world) { w.workloadFault = "Deployment shop/web has 1 of 2 ready" }},
	{"the drain is blocked", 1, (*world).blockDrain},
	{"the method cannot be used", 1, func(w *world) { w.methodRefusal = "quota" }},
	{"orders are refused", 1, func(w *world) { w.orderRefusal = "forbidden" }},
	{"the cluster is lost", 1, (*world).loseCluster},
	{"Cluster API lags", 1, func(w *world) { w.clusterAPILags = true }},
	{"someone holds", 1, (*world).hold},
	{"someone pauses", 1, (*world).pause},
	{"all is mended", 6, (*world).mend},

	{"someone cordons", 1, (*world).theyCordon},
	{"someone uncordons", 1, (*world).theyUncordon},
	{"someone shields", 1, (*world).theyShield},
	{"someone unshields", 1, (*world).theyUnshield},
	{"someone cancels", 1, (*world).cancel},
	{"someone deletes the record", 1, (*world).deleteRecord},
	{"someone removes requested-at", 1, func(w *world) { w.unannotate(rebootv1.RequestedAtAnnotation) }},
	{"the need goes", 1, (*world).needGoes},
	{"someone pauses the pass", 1, (*world).pausePass},
	{"someone cancels the pass", 1, (*world).cancelPass},
	{"the policy changes to Signal", 1, func(w *world) { w.useMethod(rebootv1.MethodSignal) }},
	{"the policy changes to Metal3", 1, func(w *world) { w.useMethod(rebootv1.MethodMetal3) }},
	{"someone deletes the Machine", 1, (*world).deleteMachine},
	{"the cluster is moved", 1, (*world).move},
}

func (w *world) comingClose() time.Time {
	if closes := w.closes(); closes.Sub(w.now) > time.Minute {
		return closes
	}
	return w.closes().AddDate(0, 0, 1)
}

func (w *world) skipToNextWindow() {
	w.now = w.closes().Add(22 * time.Hour)
}

func (w *world) mend() {
	w.unreachable, w.drainBlocker, w.methodRefusal, w.orderRefusal = "", "", "", ""
	w.clusterAPILags, w.crashAtIssue = false, false
	w.jobRefusal, w.listFault, w.workloadFault = "", "", ""
	w.offerGPUs("8")
	w.unannotate(rebootv1.PreDrainHookPrefix + "db")
	w.unannotate(rebootv1.PostBootHookPrefix + "db")
	w.unhold()
	w.unpause()
	w.resumePass()
}

// calmDown ends all trouble, and gives the reboot the time to finish.
func (w *world) calmDown() {
	w.mend()
	w.jobEnds()
	w.deletionEnds()
	for round := 0; round < 20 && !w.phase().Finished(); round++ {
		if w.progress().GaveUp || w.progress().Attempt.Failure == stored.FailureDrain || w.failures() > 1 {
			w.cancel()
		}
		if w.phase() == rebootv1.PhasePending || w.waiting.Status.Reason == rebootv1.OutsideWindowReason {
			w.skipToNextWindow()
		}
		w.deleteFailedJobs()
		w.kubeletReports()
		w.offerGPUs("8")
		w.runHooks()
		w.leap(time.Minute)
		w.runHooks()
		if w.orderIsObeyed(); w.host.signalled {
			w.hostBoots()
		}
		w.kubeletReports()
		w.leap(10 * time.Minute)
		w.deletionEnds()
	}
	w.settle()
}

// leap lets time pass with the manager running only at both ends, which spares its many looks in between.
func (w *world) leap(d time.Duration) {
	w.settle()
	w.now = w.now.Add(d)
	w.settle()
}

// drawWorld begins anywhere in a reboot, so that late steps meet trouble as often as early ones.
func drawWorld(t *rapid.T) *world {
	w := newWorld(NewWithT(t))
	for _, o := range options {
		if rapid.Bool().Draw(t, o.name) {
			w.undergo(o)
		}
	}
	w.policy().OnFailure = choose[rebootv1.FailureAction](t, w, "onFailure", "", "Replace", "HandBack")
	w.policy().Drain = &rebootv1.Drain{OnTimeout: choose[rebootv1.DrainTimeoutAction](t, w, "onTimeout", "", "Fail", "Force")}
	w.useMethod(choose(t, w, "method", rebootv1.MethodSignal, rebootv1.MethodSignal, rebootv1.MethodExternal, rebootv1.MethodMetal3, rebootv1.MethodSimulate))
	if method := w.policy().Method.Type; method != rebootv1.MethodMetal3 && method != rebootv1.MethodSimulate && rapid.Bool().Draw(t, "fallback") {
		w.undergo(happening{name: "fallback", do: (*world).allowFallback})
	}
	moments := slices.Concat([]string{"", ordered, ordered, ordered}, beforeNoReturn[1:], pastNoReturn)
	switch choose(t, w, "origin", "triggered", "asked", "immediately", "remedy", "detected", "rolled", "replaced") {
	case "detected":
		w.detected()
	case "rolled":
		w.rolled(rebootv1.ActionReboot)
	case "replaced":
		w.rolled(rebootv1.ActionReplace)
		moments = slices.Concat([]string{"", issued, issued, ordered}, beforeNoReturn[1:])
	case "triggered":
		w.triggered()
	case "immediately":
		w.record.Spec.Start = rebootv1.StartImmediately
	case "remedy":
		w.sickly()
		moments = slices.DeleteFunc(moments, func(write string) bool { return write == shielded || write == unshielded })
	}
	w.step()
	switch write := choose(t, w, "after", moments...); write {
	case "":
		w.jobLands()
	case issued:
		w.crashAtIssue = true
		w.runUntil(write)
	case ordered:
		w.runUntil(write)
		w.undergo(rapid.SampledFrom(fates).Draw(t, "fate"))
	default:
		w.runUntil(write)
	}
	return w
}

// fates are what may become of an order, and take too long to come about by chance.
var fates = []happening{
	{name: "open", do: func(*world) {}},
	{name: "never back", do: func(w *world) { w.orderIsObeyed(); w.nodeGoesQuiet(); w.leap(bootTimeout) }},
	{name: "ignored", do: func(w *world) { w.leap(bootTimeout); w.kubeletReports() }},
}

var options = []happening{
	{name: "hooks", do: (*world).addHooks},
	{name: "pods gate", do: func(w *world) { w.protectJobs(nil) }},
	{name: "cordonFirst", do: func(w *world) { w.protectJobs(&rebootv1.CordonFirst{}) }},
	{name: "GPUs", do: func(w *world) { w.offerGPUs("8") }},
	{name: "workloads", do: func(w *world) { w.baseline.Workloads = webShop }},
	{name: "load balancers", do: func(w *world) { w.baseline.LoadBalancers = true }},
	{name: "settling", do: func(w *world) { w.policy().Verify = &rebootv1.Verify{SettleSeconds: new(int32(20))} }},
	{name: "MachineDeployment", do: (*world).joinDeployment},
}

var _ = Describe("Whatever happens", func() {
	It("a reboot keeps its promises, comes to an end, and leaves only what others set", func() {
		var weighted []int
		for i, h := range happenings {
			weighted = append(weighted, slices.Repeat([]int{i}, h.weight)...)
		}
		seen := map[string]bool{}
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			w := drawWorld(t)
			// The remainder undoes the generator's taste for small numbers.
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, 1<<20), rapid.IntRange(0, 60).Draw(t, "length"), 60).Draw(t, "happenings") {
				w.undergo(happenings[weighted[n%len(weighted)]])
			}
			w.calmDown()
			w.expectCleanEnd()
			if w.progress().FellBack {
				seen["fallback"] = true
			}
			for _, order := range w.orders {
				seen[string(order.Method)] = true
			}
			for _, write := range w.writes {
				seen[write] = true
			}
		})
		for _, write := range []string{
			succeeded, "record Failed", "record Cancelled", "record undo", "node -claim -exclude -keep -loan", cordonedBare,
			"run cleanup", "stop preDrain", "machine +steer", exposed, replaced, counted,
			"fallback", "External", "Metal3", "Simulate", "Replace",
		} {
			Expect(seen).To(HaveKey(write), "the cases are too tame")
		}
	})
})

func (w *world) expectCleanEnd() {
	w.promise(w.phase().Finished() && len(w.record.Finalizers) == 0, "it comes to an end")
	w.promise(!slices.ContainsFunc(w.traces(), func(trace string) bool { return trace != "cordon" }), "nothing of ours is left")
	w.promise(w.failures() <= strings.Count(strings.Join(w.writes, ","), started), "an attempt counts as one failure at most")
	if w.node == nil || w.machine == nil {
		return
	}
	abandoned := slices.Contains(w.writes, "record Failed") && w.recordGone()
	w.promise(w.node.Spec.Unschedulable == w.theirCordon || abandoned, "the Node is cordoned only if someone else did that")
	w.promise(metav1.HasAnnotation(w.machine.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation) == w.theirShield, "the Machine is shielded only if someone else did that")
	// A need that a new boot still shows is a new trigger.
	if w.bootEnded() {
		w.needGoes()
	}
	// A Machine that was to be replaced and has only rebooted is still to go.
	w.promise(w.outcomeWithoutRecords() == admission.None || (w.replaces() && w.bootEnded()), "pruning the record revives nothing")
}
