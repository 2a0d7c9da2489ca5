package checker_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

func forProfile(r *rebootv1.MachineReboot) {
	r.Labels[rebootv1.TriggerLabel] = rebootv1.TriggerHostProfile
}

func profile(name string) *rebootv1.HostProfile {
	return &rebootv1.HostProfile{ObjectMeta: named(name)}
}

// addSilentProfile adds a profile at revision r1, which has the name of the one Machine that it selects.
func addSilentProfile(name string) *rebootv1.HostProfile {
	m, p := machine(name), profile(name)
	edit(m, func() { m.Labels["only"] = name })
	p.Finalizers = []string{rebootv1.RestoreFinalizer}
	p.Spec.MachineSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"only": name}}
	create(p)
	editStatus(p, func() { p.Status.Revision = "r1" })
	return p
}

// addProfiles adds such profiles, with a reason on each side for the wait.
func addProfiles(names ...string) {
	for _, name := range names {
		m, p := machine(name), addSilentProfile(name)
		why := metav1.Condition{Type: rebootv1.ReadyCondition, Status: metav1.ConditionFalse, Reason: rebootv1.UpdatingReason, Message: "Played by hand"}
		editStatus(p, func() { meta.SetStatusCondition(&p.Status.Conditions, why) })
		why.Type = rebootv1.HostProfileUpToDateCondition
		editStatus(m, func() { meta.SetStatusCondition(&m.Status.Conditions, why) })
	}
}

// intend writes down the update u1, of one file. The product claims one action, and the file needs another.
func intend(name string, claimed, needed rebootv1.HostAction) {
	annotate(machine(name), rebootv1.HostProfileAnnotation, fmt.Sprintf(
		`{"wanted":{"action":%q,"changed":{%[2]q:"r1"}},"update":{"id":"u1","target":{"revisions":{%[2]q:"r1"},"items":{"file:/f":{"action":%q}}}}}`,
		claimed, name, needed))
}

func noteApplied(name string) {
	annotate(machine(name), rebootv1.HostProfileAnnotation, fmt.Sprintf(`{"applied":{"revisions":{%q:"r1"}}}`, name))
}

func runJob(on, kind, job string) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: rebootv1.HostNamespace, Name: "profile-" + on, Labels: map[string]string{rebootv1.HostPodLabel: kind},
			Annotations: map[string]string{rebootv1.ProfileJobAnnotation: fmt.Sprintf(`{"machine":%q,"job":%q,"id":"u1"}`, on, job)},
		},
		Spec: corev1.PodSpec{
			NodeName: on, Containers: []corev1.Container{{Name: "c", Image: "none"}},
			Volumes: []corev1.Volume{{Name: "order", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "order-" + on}}}},
		},
	}
	create(p)
	return p
}

func apply(name string, action rebootv1.HostAction) *corev1.Pod {
	intend(name, action, action)
	return runJob(name, rebootv1.HostPodProfile, "apply")
}

func remove(o client.Object) {
	GinkgoHelper()
	Expect(api.Delete(ctx, o, client.GracePeriodSeconds(0))).To(Succeed())
}

var _ = Describe("An update of a host", func() {
	BeforeEach(func() {
		setStage()
		addProfiles("w1", "w2", "w3", "w4")
		addPolicy("room", limitTo("4"))
	})

	It("needs a slot, a shield and a window above None, whatever action is claimed", func() {
		for _, name := range []string{"w1", "w4"} {
			annotate(machine(name), rebootv1.WindowAnnotation, windowFrom(time.Hour))
		}
		watch()
		apply("w1", rebootv1.HostNone)
		intend("w2", rebootv1.HostNone, rebootv1.HostRestart)
		runJob("w2", rebootv1.HostPodProfile, "apply")
		for _, name := range []string{"w3", "w4"} {
			request(name, forProfile).start().shield()
			apply(name, rebootv1.HostRestart)
		}
		Expect(verdict()).To(ConsistOf(
			broken(checker.Budget, "w2", "held a slot"), broken(checker.NoHarm, "w2", "no shield"), broken(checker.Window, "w4", "outside the windows")))
	})

	It("needs a cordoned and drained node for Drain and Reboot, and for a taint that evicts", func() {
		runPod("app", "w2")
		watch()
		request("w1", forProfile).start().shield()
		apply("w1", rebootv1.HostDrain)
		request("w2", forProfile).prepare()
		apply("w2", rebootv1.HostReboot)
		request("w3", forProfile).prepare()
		apply("w3", rebootv1.HostDrain)
		for _, n := range []*corev1.Node{node("w3"), node("w4")} {
			edit(n, func() {
				n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "gpu", Effect: corev1.TaintEffectNoExecute})
				metav1.SetMetaDataAnnotation(&n.ObjectMeta, rebootv1.ProfileMarksAnnotation, `{"taint:gpu:NoExecute":{}}`)
			})
		}
		Expect(verdict()).To(ConsistOf(
			broken(checker.Drained, "w1", "not cordoned"), broken(checker.Drained, "w2", "/app"),
			broken(checker.Budget, "w4", "tainted gpu:NoExecute"), broken(checker.Drained, "w4", "tainted gpu:NoExecute")))
	})

	It("obeys every pause, hold and freeze with None, though what was begun may be settled", func() {
		addMachines(map[string]string{"spare": ""}, "w5", "w6", "w7")
		addProfiles("w5", "w6", "w7")
		annotate(machine("w1"), clusterv1.PausedAnnotation, "")
		addPolicyOn("w2", rebootv1.RebootPolicySpec{Paused: true})
		paused := profile("w3")
		edit(paused, func() { paused.Spec.Paused = true })
		for _, held := range []client.Object{machine("w4"), node("w5"), machine("w7")} {
			annotate(held, rebootv1.HoldAnnotation, "")
		}
		addPolicyOn("w6", rebootv1.RebootPolicySpec{Freezes: []rebootv1.Freeze{{
			From: metav1.NewTime(time.Now().Add(-time.Hour)), Until: metav1.NewTime(time.Now().Add(time.Hour)),
		}}})
		watch()
		for _, name := range []string{"w1", "w2", "w3", "w4", "w5", "w6"} {
			apply(name, rebootv1.HostNone)
		}
		intend("w7", rebootv1.HostNone, rebootv1.HostNone)
		runJob("w7", rebootv1.HostPodProfile, "settle")
		Expect(verdict()).To(ConsistOf(
			broken(checker.Window, "w1", "Cluster API was paused"), broken(checker.Window, "w2", "RebootPolicy was paused"),
			broken(checker.Window, "w3", "HostProfile was paused"), broken(checker.Window, "w4", "held"),
			broken(checker.Window, "w5", "held"), broken(checker.Window, "w6", "freeze")))
	})

	It("takes no revision that has failed, until a retry-at later than the failure has passed", func() {
		ago := func(d time.Duration) string { return time.Now().Add(-d).Format(time.RFC3339) }
		names := []string{"w1", "w2", "w3", "w4"}
		for _, name := range names {
			annotate(profile(name), rebootv1.RolloutAnnotation, fmt.Sprintf(`{"failed":[{"revision":"r1","at":%q}]}`, ago(time.Hour)))
		}
		for name, retry := range map[string]time.Duration{"w2": 2 * time.Hour, "w3": -time.Hour, "w4": time.Minute} {
			annotate(profile(name), rebootv1.RetryAtAnnotation, ago(retry))
		}
		watch()
		for _, name := range names {
			apply(name, rebootv1.HostNone)
		}
		Expect(verdict()).To(ConsistOf(
			broken(checker.NoHarm, "w1", "had failed"), broken(checker.NoHarm, "w2", "had failed"), broken(checker.NoHarm, "w3", "had failed")))
	})

	It("is written down first, and has one pod that applies it", func() {
		watch()
		remove(runJob("w1", rebootv1.HostPodProfile, "apply"))
		for name, second := range map[string]string{"w2": "apply", "w3": "settle"} {
			remove(apply(name, rebootv1.HostNone))
			runJob(name, rebootv1.HostPodProfile, second)
		}
		Expect(verdict()).To(ConsistOf(broken(checker.Once, "w1", "no such update"), broken(checker.Once, "w2", "second pod")))
	})

	It("succeeds with no boot only in a profile's record that ordered none", func() {
		watch()
		request("w1", forProfile).start().enter(rebootv1.PhaseVerifying).cleanUp().enter(rebootv1.PhaseSucceeded)
		request("w2", triggered).start().enter(rebootv1.PhaseVerifying).cleanUp().enter(rebootv1.PhaseSucceeded)
		request("w3", forProfile).prepare().issue().enter(rebootv1.PhaseVerifying).cleanUp().enter(rebootv1.PhaseSucceeded)
		Expect(verdict()).To(ConsistOf(broken(checker.Once, "w2", "still showed the boot"), broken(checker.Once, "w3", "still showed the boot")))
	})
})

var _ = Describe("The end of a profile's work", func() {
	BeforeEach(setStage)

	It("leaves no pod, Secret or turn", func() {
		addProfiles("w1", "w2", "w3", "w4")
		watch()
		for _, name := range []string{"w1", "w2"} {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
				Namespace: rebootv1.HostNamespace, Name: "order-" + name, Labels: map[string]string{rebootv1.HostPodLabel: rebootv1.HostPodProfile},
			}}
			create(secret)
			DeferCleanup(remove, secret)
			annotate(profile(name), rebootv1.RolloutAnnotation, fmt.Sprintf(`{"turn":%q}`, name))
		}
		apply("w1", rebootv1.HostNone)
		remove(apply("w2", rebootv1.HostNone))
		apply("w3", rebootv1.HostNone)
		noteApplied("w2")
		noteApplied("w3")
		endProbe(runJob("w4", rebootv1.HostPodDrift, "probe"))
		Expect(verdict()).To(ConsistOf(
			broken(checker.NoTrace, "w2", "our Secret"), broken(checker.NoTrace, "w2", "has the turn"),
			broken(checker.NoTrace, "w3", "our profile pod"), broken(checker.NoTrace, "w4", "our drift pod")))
	})

	It("leaves no note and no finalizer, unless a person removed the profile by force", func() {
		addProfiles("w1", "w2", "w3", "w4")
		for _, name := range []string{"w1", "w2", "w3"} {
			noteApplied(name)
			annotate(node(name), rebootv1.ProfileMarksAnnotation, "{}")
		}
		watch()
		for _, name := range []string{"w1", "w2", "w3", "w4"} {
			Expect(watcher.ByHand(api).Delete(ctx, profile(name))).To(Succeed())
		}
		for name, writer := range map[string]client.Client{"w2": api, "w3": watcher.ByHand(api)} {
			p := profile(name)
			Expect(api.Get(ctx, client.ObjectKeyFromObject(p), p)).To(Succeed())
			p.Finalizers = nil
			Expect(writer.Update(ctx, p)).To(Succeed())
		}
		Expect(verdict()).To(ConsistOf(
			broken(checker.NoTrace, "w2", rebootv1.HostProfileAnnotation), broken(checker.NoTrace, "w2", rebootv1.ProfileMarksAnnotation),
			broken(checker.NoTrace, "HostProfile w4", "our finalizer")))
	})

	It("leaves no Machine behind without a reason", func() {
		addSilentProfile("w1")
		addSilentProfile("w2")
		noteApplied("w2")
		addProfiles("w3")
		watch()
		Expect(verdict()).To(ConsistOf(broken(checker.AReason, "w1", "waits for HostProfile"), broken(checker.AReason, "HostProfile w1", "waits for Machines")))
	})
})
