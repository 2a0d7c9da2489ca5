package checker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

func detected(r *rebootv1.MachineReboot) { r.Labels[rebootv1.TriggerLabel] = rebootv1.TriggerDetection }

func detectOn(name string, detection rebootv1.Detection) {
	addPolicyOn(name, rebootv1.RebootPolicySpec{Detection: &detection})
}

func runProbe(on string, change ...func(*corev1.Container)) *corev1.Pod {
	probe := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: rebootv1.HostNamespace, Name: "probe-" + on, Labels: map[string]string{rebootv1.HostPodLabel: rebootv1.HostPodProbe}},
		Spec: corev1.PodSpec{
			NodeName:        on,
			SecurityContext: &corev1.PodSecurityContext{RunAsUser: new(int64(65532))},
			Volumes:         []corev1.Volume{{Name: "run", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/run"}}}},
			Containers:      []corev1.Container{{Name: "c", Image: "none", VolumeMounts: []corev1.VolumeMount{{Name: "run", MountPath: "/host/run", ReadOnly: true}}}},
		},
	}
	for _, f := range change {
		f(&probe.Spec.Containers[0])
	}
	create(probe)
	return probe
}

func endProbe(probe *corev1.Pod) {
	editStatus(probe, func() { probe.Status.Phase = corev1.PodSucceeded })
}

var _ = Describe("Detection", func() {
	BeforeEach(setStage)
	powerful := func(c *corev1.Container) {
		c.SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(0)), Privileged: new(true)}
		c.VolumeMounts[0].ReadOnly = false
	}

	It("may probe at any hour, and with privileges only for a command", func() {
		detectOn("w1", rebootv1.Detection{})
		detectOn("w2", rebootv1.Detection{Command: &rebootv1.DetectionCommand{Args: []string{"check"}, NeededExitCodes: []int32{1}}})
		detectOn("w3", rebootv1.Detection{})
		annotate(machine("w1"), rebootv1.WindowAnnotation, windowFrom(time.Hour))
		watch()
		runProbe("w1")
		runProbe("w2", powerful)
		runProbe("w3", powerful)
		request("w2").prepare().finish()
		Expect(verdict()).To(ConsistOf(
			broken(checker.NoHarm, "w3", "as root"), broken(checker.NoHarm, "w3", "privileged"), broken(checker.NoHarm, "w3", "write to /host/run")))
	})

	It("leaves no probe that has ended or is overdue, and no annotation once it is off", func() {
		detectOn("w1", rebootv1.Detection{})
		detectOn("w2", rebootv1.Detection{TimeoutSeconds: new(int32(1))})
		annotate(machine("w1"), rebootv1.DetectionAnnotation, "{}")
		annotate(machine("w3"), rebootv1.DetectionAnnotation, "{}")
		watch()
		endProbe(runProbe("w1"))
		runProbe("w2")
		runProbe("w4")
		letItSinkIn()
		Expect(verdict()).To(ConsistOf(
			broken(checker.NoTrace, "w1", "probe pod"), broken(checker.NoTrace, "w2", "probe pod"),
			broken(checker.NoTrace, "w3", rebootv1.DetectionAnnotation), broken(checker.NoTrace, "w4", "probe pod")))
	})

	It("may always have one probe that has ended, if each goes in time", func() {
		detectOn("w1", rebootv1.Detection{})
		detectOn("w2", rebootv1.Detection{})
		watchWithPatience(time.Minute)
		last := runProbe("w1")
		endProbe(last)
		found := make(chan []checker.Violation, 1)
		go func() {
			defer GinkgoRecover()
			found <- verdict()
		}()
		for turn := 0; len(found) == 0 && !CurrentSpecReport().Failed(); turn++ {
			next := runProbe([]string{"w2", "w1"}[turn%2])
			endProbe(next)
			Expect(api.Delete(ctx, last, client.GracePeriodSeconds(0))).To(Succeed())
			last = next
		}
		Expect(<-found).To(BeEmpty())
	})

	It("starts a reboot only under a policy that asks for one", func() {
		detectOn("w1", rebootv1.Detection{})
		detectOn("w2", rebootv1.Detection{Mode: rebootv1.DetectOnly})
		watch()
		for _, name := range []string{"w1", "w2", "w3"} {
			request(name, detected).start()
		}
		Expect(verdict()).To(ConsistOf(broken(checker.Once, "w2", "no policy has detection"), broken(checker.Once, "w3", "no policy has detection")))
	})

	It("stops after three reboots, unless the need went or a person acknowledged them", func() {
		addPolicy("p", rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{}})
		watch()
		rebootEach := func() {
			for _, name := range []string{"w1", "w2", "w3"} {
				request(name, detected).prepare().finish()
			}
		}
		for range 3 {
			rebootEach()
		}
		setCondition("w2", rebootv1.BootUpToDateCondition, metav1.ConditionTrue)
		setCondition("w2", rebootv1.BootUpToDateCondition, metav1.ConditionFalse)
		annotate(machine("w3"), rebootv1.FailuresAcknowledgedAtAnnotation, time.Now().Format(time.RFC3339Nano))
		rebootEach()
		Expect(verdict()).To(ConsistOf(broken(checker.Once, "w1", "outlasted 3 reboots")))
	})
})
