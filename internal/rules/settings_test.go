package rules_test

import (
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
func hostPod(p rebootv1.HostPod) spec   { return spec{HostPod: &p} }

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
		{"hostPod.image", hostPod(rebootv1.HostPod{Image: "one"}), hostPod(rebootv1.HostPod{Image: "two"}), true},
		{"hostPod.priorityClassName", hostPod(rebootv1.HostPod{PriorityClassName: "one"}), hostPod(rebootv1.HostPod{PriorityClassName: "two"}), true},
		{"hostPod.imagePullSecrets", secret("one"), secret("two"), true},
		{"hostPod.resources", memory("16Mi"), memory("32Mi"), true},
	}
)

var _ = Describe("Settings", func() {
	It("have defaults", func() {
		Expect(under().Settings).To(Equal(rules.Settings{DrainTimeout: 30 * time.Minute, SignalTimeout: 5 * time.Minute, BootTimeout: 30 * time.Minute}))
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
		Expect(merged).To(Equal(rules.Settings{
			DrainTimeout: time.Minute, SignalTimeout: 5 * time.Minute, BootTimeout: 10 * time.Minute, SkipDrain: true, GracePeriodSeconds: short,
			HostPod: rebootv1.HostPod{Image: "one", ImagePullSecrets: []corev1.LocalObjectReference{{Name: "two"}}},
		}))
	})

	for _, s := range settings {
		Describe(s.name, func() {
			expectWinner := func(winner spec, specs ...spec) {
				GinkgoHelper()
				Expect(under(s.cautious).Settings).NotTo(Equal(under(s.bold).Settings))
				Expect(under(specs...).Settings).To(Equal(under(winner).Settings))
			}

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
