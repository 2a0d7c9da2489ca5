package rules_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

func podGate(gate rebootv1.PodGate) spec {
	return spec{Gates: &rebootv1.Gates{Pods: []rebootv1.PodGate{gate}}}
}

func podOf(app string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: app, Labels: map[string]string{"app": app}}}
}

var _ = Describe("A pods gate", func() {
	DescribeTable("protects", func(edit func(*corev1.Pod), protected bool) {
		pod := podOf("train")
		edit(pod)
		gate := under(podGate(rebootv1.PodGate{Selector: *selector("app", "train"), Namespaces: []string{"ci", "ml"}})).PodGates[0]
		Expect(gate.Matches(pod)).To(Equal(protected))
	},
		Entry("a pod that is starting", func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending }, true),
		Entry("a pod that is still ending", func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(now)) }, true),
		Entry("none that has succeeded", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, false),
		Entry("none that has failed", func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, false),
		Entry("none with other labels", func(p *corev1.Pod) { p.Labels = nil }, false),
		Entry("none in another namespace", func(p *corev1.Pod) { p.Namespace = "shop" }, false),
		Entry("none that the reboot itself runs", func(p *corev1.Pod) { p.Labels[rebootv1.HostPodLabel] = "hook" }, false),
	)

	It("of each policy holds, each until its own deadline", func() {
		first := func(app string, seconds *int32) spec {
			return podGate(rebootv1.PodGate{Selector: *selector("app", app), CordonFirst: &rebootv1.CordonFirst{DeadlineSeconds: seconds}})
		}
		gates := under(first("slow", long), first("quick", short), first("train", nil), podGate(rebootv1.PodGate{Selector: *selector("app", "backup")})).PodGates
		pods := []*corev1.Pod{podOf("slow"), podOf("quick"), podOf("train")}
		after := func(d time.Duration) rules.Protected { return rules.Protect(gates, pods, now, now.Add(d)) }
		Expect(after(0)).To(Equal(rules.Protected{Finishing: []string{"ml/slow", "ml/quick", "ml/train"}, Until: now.Add(time.Minute)}))
		Expect(after(time.Minute)).To(Equal(rules.Protected{Finishing: []string{"ml/slow", "ml/train"}, Until: now.Add(10 * time.Minute)}))
		Expect(after(time.Hour)).To(Equal(rules.Protected{Finishing: []string{"ml/train"}}))
		pods = append(pods, podOf("backup"))
		Expect(after(time.Hour).Blocking).To(And(ContainSubstring("RebootPolicy d"), ContainSubstring("ml/backup")))
	})
})

var _ = DescribeTable("A restriction that could never apply makes its policy invalid", func(s spec, field string) {
	Expect(under(s).Invalid).To(ContainSubstring(field))
},
	Entry("a pod selector", podGate(rebootv1.PodGate{Selector: *selector("app", "two words")}), "spec.gates.pods[0].selector"),
	Entry("a namespace", podGate(rebootv1.PodGate{Namespaces: []string{"ml", "Shop "}}), "spec.gates.pods[0].namespaces[1]"),
	Entry("a domain's label", spec{OneDomainAtATime: &rebootv1.Domain{NodeLabel: "rack=1"}}, "spec.oneDomainAtATime.nodeLabel"),
	Entry("a cluster's limit", spec{MaxUnavailablePerCluster: new(intstr.Parse("half"))}, "spec.maxUnavailablePerCluster"),
)
