package marks_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A profile's labels and taints", func() {
	const tier, zone, gpu, spot = "label:tier", "label:zone", "taint:gpu:NoExecute", "taint:spot:NoSchedule"
	taint := func(key, value string, effect corev1.TaintEffect) corev1.Taint {
		return corev1.Taint{Key: key, Value: value, Effect: effect}
	}
	var n, original *corev1.Node
	var items map[string]stored.Item
	set := func(items map[string]stored.Item, repair ...string) {
		GinkgoHelper()
		marks.SetProfile(n, items, repair)
		again := n.DeepCopy()
		marks.SetProfile(again, items, repair)
		Expect(again).To(Equal(n), "a repeat changes nothing")
	}

	BeforeEach(func() {
		n = &corev1.Node{}
		n.Labels, n.Annotations = map[string]string{"zone": "", "other": "x"}, map[string]string{}
		n.Spec.Taints = []corev1.Taint{taint("gpu", "own", corev1.TaintEffectNoSchedule), taint("spot", "own", corev1.TaintEffectNoSchedule)}
		original = n.DeepCopy()
		items = map[string]stored.Item{tier: {Value: "dense"}, zone: {Value: "a"}, gpu: {}, spot: {Value: "true"}, "file:/a": {Value: "digest"}}
		Expect(marks.ProfileDrift(n, items)).To(Equal([]string{tier, zone, gpu, spot}))
		set(items)
	})

	It("are set beside the Node's own", func() {
		Expect(n.Labels).To(Equal(map[string]string{"tier": "dense", "zone": "a", "other": "x"}))
		Expect(n.Spec.Taints).To(ConsistOf(original.Spec.Taints[0], taint("spot", "true", corev1.TaintEffectNoSchedule), taint("gpu", "", corev1.TaintEffectNoExecute)))
		Expect(marks.ProfileDrift(n, items)).To(BeEmpty())
	})

	It("give way to what they replaced, however often they have changed", func() {
		items[zone], items[spot] = stored.Item{Value: "b"}, stored.Item{Value: "false"}
		set(items)
		Expect(marks.ProfileDrift(n, items)).To(BeEmpty())
		set(nil)
		Expect(n).To(Equal(original))
	})

	It("stay as someone has changed them until they are repaired or changed", func() {
		n.Labels["tier"], n.Spec.Taints = "theirs", n.Spec.Taints[:2]
		items[zone] = stored.Item{Value: "b"}
		set(items)
		Expect(marks.ProfileDrift(n, items)).To(Equal([]string{tier, gpu}))
		set(items, gpu)
		Expect(marks.ProfileDrift(n, items)).To(Equal([]string{tier}))
		items[tier] = stored.Item{Value: "sparse"}
		set(items)
		Expect(marks.ProfileDrift(n, items)).To(BeEmpty())
	})

	It("are left when dropped, if someone has changed them", func() {
		n.Labels["tier"], n.Spec.Taints = "theirs", nil
		set(nil)
		Expect(n.Labels).To(Equal(map[string]string{"tier": "theirs", "zone": "", "other": "x"}))
		Expect(n.Spec.Taints).To(BeEmpty())
		Expect(n.Annotations).NotTo(HaveKey(rebootv1.ProfileMarksAnnotation))
	})

	It("outlast a reboot that has borrowed the same label, and do not take that for the Node's own", func() {
		marks.Borrow(n, "r", true)
		set(map[string]stored.Item{"label:" + corev1.LabelNodeExcludeBalancers: {Value: "true"}})
		marks.GiveBack(n, time.Time{})
		Expect(n.Labels).To(HaveKey(corev1.LabelNodeExcludeBalancers))
		set(nil)
		Expect(n).To(Equal(original))
	})
})
