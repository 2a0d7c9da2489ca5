package rules_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// setting is one field that merges, with two values for it.
type setting struct {
	name string
	// cautious wins among equal priorities, unless byName says that neither is the more so.
	cautious, bold spec
	byName         bool
}

func timeouts(t rebootv1.Timeouts) spec { return spec{Timeouts: &t} }
func drain(d rebootv1.Drain) spec       { return spec{Drain: &d} }
func verify(v rebootv1.Verify) spec     { return spec{Verify: &v} }
func hostPod(p rebootv1.HostPod) spec   { return spec{HostPod: &p} }
func method(m rebootv1.Method) spec     { return spec{Method: &m} }
func detecting(d detection) spec        { return spec{Detection: &d} }

// values leaves out which policy each setting came from.
func values(specs ...spec) rules.Settings {
	merged := under(specs...).Settings
	merged.Origins = nil
	return merged
}

func secret(name string) spec {
	return hostPod(rebootv1.HostPod{ImagePullSecrets: []corev1.LocalObjectReference{{Name: name}}})
}

func memory(amount string) spec {
	return hostPod(rebootv1.HostPod{Resources: &corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse(amount)}}})
}

func ranked(priority int32, s spec) spec {
	s.Priority = priority
	return s
}

var (
	short, long = new(int32(60)), new(int32(600))

	settings = []setting{
		{"timeouts.drainSeconds", timeouts(rebootv1.Timeouts{DrainSeconds: short}), timeouts(rebootv1.Timeouts{DrainSeconds: long}), false},
		{"timeouts.signalSeconds", timeouts(rebootv1.Timeouts{SignalSeconds: short}), timeouts(rebootv1.Timeouts{SignalSeconds: long}), false},
		{"timeouts.bootSeconds", timeouts(rebootv1.Timeouts{BootSeconds: long}), timeouts(rebootv1.Timeouts{BootSeconds: short}), false},
		{"drain.gracePeriodSeconds", drain(rebootv1.Drain{GracePeriodSeconds: long}), drain(rebootv1.Drain{GracePeriodSeconds: new(int32(0))}), false},
		{"drain.skip", drain(rebootv1.Drain{Skip: new(false)}), drain(rebootv1.Drain{Skip: new(true)}), false},
		{"drain.podSelector", drain(rebootv1.Drain{PodSelector: &metav1.LabelSelector{}}), drain(rebootv1.Drain{PodSelector: selector("app", "web")}), false},
		{"drain.onTimeout, Retry or Fail", drain(rebootv1.Drain{OnTimeout: "Retry"}), drain(rebootv1.Drain{OnTimeout: "Fail"}), false},
		{"drain.onTimeout, Fail or Force", drain(rebootv1.Drain{OnTimeout: "Fail"}), drain(rebootv1.Drain{OnTimeout: "Force"}), false},
		{"drain.loadBalancerSeconds", drain(rebootv1.Drain{LoadBalancerSeconds: long}), drain(rebootv1.Drain{LoadBalancerSeconds: new(int32(0))}), false},
		{"drain.autoscalerGraceSeconds", drain(rebootv1.Drain{AutoscalerGraceSeconds: long}), drain(rebootv1.Drain{AutoscalerGraceSeconds: new(int32(0))}), false},
		{"timeouts.nodeChecksSeconds", timeouts(rebootv1.Timeouts{NodeChecksSeconds: long}), timeouts(rebootv1.Timeouts{NodeChecksSeconds: short}), false},
		{"timeouts.clusterChecksSeconds", timeouts(rebootv1.Timeouts{ClusterChecksSeconds: long}), timeouts(rebootv1.Timeouts{ClusterChecksSeconds: short}), false},
		{"verify.allocatable", verify(rebootv1.Verify{Allocatable: new(true)}), verify(rebootv1.Verify{Allocatable: new(false)}), false},
		{"verify.workloads", verify(rebootv1.Verify{Workloads: new(true)}), verify(rebootv1.Verify{Workloads: new(false)}), false},
		{"verify.settleSeconds", verify(rebootv1.Verify{SettleSeconds: long}), verify(rebootv1.Verify{SettleSeconds: new(int32(0))}), false},
		{"onFailure, Hold or HandBack", spec{OnFailure: "Hold"}, spec{OnFailure: "HandBack"}, false},
		{"onFailure, HandBack or Replace", spec{OnFailure: "HandBack"}, spec{OnFailure: "Replace"}, false},
		{"allowControlPlaneOutage", spec{AllowControlPlaneOutage: new(false)}, spec{AllowControlPlaneOutage: new(true)}, false},
		{"hostPod.image", hostPod(rebootv1.HostPod{Image: "one"}), hostPod(rebootv1.HostPod{Image: "two"}), true},
		{"hostPod.priorityClassName", hostPod(rebootv1.HostPod{PriorityClassName: "one"}), hostPod(rebootv1.HostPod{PriorityClassName: "two"}), true},
		{"hostPod.imagePullSecrets", secret("one"), secret("two"), true},
		{"hostPod.resources", memory("16Mi"), memory("32Mi"), true},
		{"method.type, Logind or Signal", method(rebootv1.Method{Type: "Logind"}), method(rebootv1.Method{Type: "Signal"}), false},
		{"method.type, Signal or Kexec", method(rebootv1.Method{Type: "Signal"}), method(rebootv1.Method{Type: "Kexec"}), false},
		{"method.type, External or Metal3", method(rebootv1.Method{Type: "External"}), method(rebootv1.Method{Type: "Metal3"}), false},
		{"method.command", method(rebootv1.Method{Command: []string{"one"}}), method(rebootv1.Method{Command: []string{"two", "-f"}}), true},
		{"method.fallback", method(rebootv1.Method{Fallback: "None"}), method(rebootv1.Method{Fallback: "Metal3"}), false},
		{"method.powerOff", method(rebootv1.Method{PowerOff: "Soft"}), method(rebootv1.Method{PowerOff: "Hard"}), false},
		{"detection.mode", detecting(detection{Mode: "DetectOnly"}), detecting(detection{Mode: "Reboot"}), false},
		{"detection.sentinelFiles", detecting(detection{SentinelFiles: []string{"/one"}}), detecting(detection{SentinelFiles: []string{"/two"}}), true},
		{"detection.newerKernel", detecting(detection{NewerKernel: new(false), MaxUptime: "1d"}), detecting(detection{NewerKernel: new(true), MaxUptime: "1d"}), false},
		{"detection.command", detecting(detection{Command: command("one")}), detecting(detection{Command: command("two")}), true},
		{"detection.nodeConditions", detecting(detection{NodeConditions: []rebootv1.NodeConditionMatch{{Type: "One"}}}),
			detecting(detection{NodeConditions: []rebootv1.NodeConditionMatch{{Type: "Two"}}}), true},
		{"detection.nodeLabels", detecting(detection{NodeLabels: keys("one")}), detecting(detection{NodeLabels: keys("two")}), true},
		{"detection.nodeAnnotations", detecting(detection{NodeAnnotations: keys("one")}), detecting(detection{NodeAnnotations: keys("two")}), true},
		{"detection.maxUptime", detecting(detection{MaxUptime: "2w"}), detecting(detection{MaxUptime: "36h"}), false},
		{"detection.intervalSeconds", detecting(detection{IntervalSeconds: short}), detecting(detection{IntervalSeconds: long}), false},
		{"detection.timeoutSeconds", detecting(detection{TimeoutSeconds: long}), detecting(detection{TimeoutSeconds: short}), false},
		{"detection.settleSeconds", detecting(detection{SettleSeconds: long}), detecting(detection{SettleSeconds: new(int32(0))}), false},
		{"detection.retrySeconds", detecting(detection{RetrySeconds: long}), detecting(detection{RetrySeconds: short}), false},
	}
)

var _ = Describe("Settings", func() {
	It("have defaults", func() {
		Expect(under().Settings).To(Equal(rules.Settings{
			DrainTimeout: 30 * time.Minute, SignalTimeout: 5 * time.Minute, BootTimeout: 30 * time.Minute,
			OnDrainTimeout: "Retry", OnFailure: "Hold", Hooks: map[rules.Stage][]rules.Hook{},
			Verify: rules.Verify{Allocatable: true, Workloads: true, NodeTimeout: 15 * time.Minute, ClusterTimeout: 30 * time.Minute},
			Method: rebootv1.Method{Type: "Signal", Fallback: "None", PowerOff: "Soft"}, Origins: map[string]string{},
		}))
	})

	It("hold the node conditions of all policies", func() {
		needs := func(kind string) spec {
			return verify(rebootv1.Verify{NodeConditions: []rebootv1.NodeConditionRequirement{{Type: kind, Status: "True"}}})
		}
		Expect(under(needs("One"), ranked(9, needs("Two"))).Settings.Verify.NodeConditions).To(ConsistOf(HaveField("Type", "One"), HaveField("Type", "Two")))
	})

	It("hold the hooks of all policies, by the policy's name and then as listed", func() {
		hooks := under(
			spec{Hooks: &rebootv1.Hooks{PreDrain: []rebootv1.Hook{{Name: "z"}, {Name: "y", Namespace: "storage"}}}},
			ranked(9, spec{Hooks: &rebootv1.Hooks{PreDrain: []rebootv1.Hook{{Name: "z"}}, Cleanup: []rebootv1.Hook{{Name: "z"}}}}),
		).Settings.Hooks
		hook := func(id, namespace string, order int) OmegaMatcher {
			return And(HaveField("ID()", id), HaveField("Namespace", namespace), HaveField("Order", order))
		}
		// A Job carries its hook's ID, so a new wording would run the hooks of a reboot under way again.
		Expect(hooks[rules.PreDrain]).To(HaveExactElements(
			hook("preDrain hook z of RebootPolicy a", "capi-reboot-host", 0),
			hook("preDrain hook y of RebootPolicy a", "storage", 1),
			hook("preDrain hook z of RebootPolicy b", "capi-reboot-host", 2),
		))
		Expect(hooks[rules.Cleanup]).To(HaveExactElements(hook("cleanup hook z of RebootPolicy b", "capi-reboot-host", 0)))
	})

	It("merge field by field", func() {
		merged := under(
			ranked(9, timeouts(rebootv1.Timeouts{DrainSeconds: short})),
			timeouts(rebootv1.Timeouts{DrainSeconds: long, BootSeconds: long}),
			ranked(9, drain(rebootv1.Drain{Skip: new(true)})),
			drain(rebootv1.Drain{GracePeriodSeconds: short}),
			ranked(9, hostPod(rebootv1.HostPod{Image: "one"})),
			secret("two"),
		).Settings
		want := under().Settings
		want.DrainTimeout, want.BootTimeout, want.SkipDrain, want.GracePeriodSeconds = time.Minute, 10*time.Minute, true, short
		want.HostPod = rebootv1.HostPod{Image: "one", ImagePullSecrets: []corev1.LocalObjectReference{{Name: "two"}}}
		want.Origins = map[string]string{
			"timeouts.drainSeconds": "a", "timeouts.bootSeconds": "b", "drain.skip": "c", "drain.gracePeriodSeconds": "d",
			"hostPod.image": "e", "hostPod.imagePullSecrets": "f",
		}
		Expect(merged).To(Equal(want))
	})

	for _, s := range settings {
		Describe(s.name, func() {
			expectWinner := func(winner spec, specs ...spec) {
				GinkgoHelper()
				Expect(values(s.cautious)).NotTo(Equal(values(s.bold)))
				Expect(values(specs...)).To(Equal(values(winner)))
			}

			It("names the policy that it came from", func() {
				path, _, _ := strings.Cut(s.name, ",")
				Expect(under(s.cautious, ranked(1, s.bold), ranked(9, spec{})).Settings.Origins).To(HaveKeyWithValue(path, "b"))
			})

			It("is that of the highest priority that sets it", func() {
				expectWinner(s.bold, s.cautious, ranked(1, s.bold))
				expectWinner(s.bold, ranked(-1, s.bold), ranked(-2, s.cautious))
				expectWinner(s.bold, ranked(9, spec{}), ranked(-1, s.bold))
				expectWinner(s.cautious, s.bold, ranked(1, s.cautious))
			})

			It("is then the more cautious value, or else that of the first name", func() {
				expectWinner(s.cautious, s.cautious, s.bold)
				if s.byName {
					expectWinner(s.bold, s.bold, s.cautious)
				} else {
					expectWinner(s.cautious, s.bold, s.cautious)
				}
			})
		})
	}
})
