package rolling_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rolling"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// queue makes a pass of each "name phase cluster kind target", a minute after the one before.
func queue(lines ...string) []rebootv1.RollingReboot {
	passes := make([]rebootv1.RollingReboot, len(lines))
	for i, line := range lines {
		word := strings.Fields(line)
		passes[i].Name, passes[i].CreationTimestamp = word[0], metav1.NewTime(start.Add(time.Duration(i-60)*time.Minute))
		passes[i].Labels = map[string]string{rebootv1.PhaseLabel: word[1], clusterv1.ClusterNameLabel: word[2]}
		passes[i].Spec.Target = rebootv1.RollingTarget{Kind: word[3], Name: word[4]}
	}
	return passes
}

// mayBegin names the Pending passes whose turn it is.
func mayBegin(passes []rebootv1.RollingReboot, limit int) (names []string) {
	for i := range passes {
		if own := &passes[i]; own.Phase() == rebootv1.RollingPending && rolling.TurnOf(own, passes, limit, start).Ahead == "" {
			names = append(names, own.Name)
		}
	}
	return names
}

var _ = Describe("The queue of passes", func() {
	DescribeTable("lets begin", func(limit int, passes []rebootv1.RollingReboot, want ...string) {
		Expect(mayBegin(passes, limit)).To(ConsistOf(want))
	},
		Entry("the oldest of each group", 0, queue("z Pending c md one", "a Pending c md one", "b Pending c md two"), "z", "b"),
		Entry("none beside one that runs, even a later one", 0, queue("a Pending c md one", "b Running c md one")),
		Entry("none beside one over the whole Cluster", 0, queue("a Running c Cluster c", "b Pending c md one", "c Pending d Cluster d"), "c"),
		Entry("none that would overtake one over the whole Cluster", 0, queue("a Running c md one", "b Pending c Cluster c", "c Pending c md two")),
		Entry("the next after those that are finished", 1, queue("a Failed c md one", "b Cancelled c md one", "c Succeeded c md one", "d Pending c md one"), "d"),
		Entry("as many as the limit leaves", 2, queue("a Running c Cluster c", "b Pending d Cluster d", "c Pending e Cluster e"), "b"),
		Entry("one behind another that waits for its group", 2, queue("a Running c Cluster c", "b Pending c Cluster c", "c Pending d Cluster d"), "c"),
	)

	It("names what is in the way, and keeps namespaces apart but for the limit", func() {
		passes := queue("fix Running c md one", "next Pending c md one")
		Expect(rolling.TurnOf(&passes[1], passes, 1, start)).To(And(HaveField("Ahead", HaveSuffix(": fix")), HaveField("Limited", false)))
		passes[0].Namespace, passes[0].Name = "other", "next"
		Expect(rolling.TurnOf(&passes[1], passes, 0, start)).To(BeZero())
		Expect(rolling.TurnOf(&passes[1], passes, 1, start)).To(And(HaveField("Ahead", ContainSubstring("--max-rolling-reboots")), HaveField("Limited", true)))
	})

	DescribeTable("is not held up by a pass", func(edit func(*rebootv1.RollingReboot)) {
		passes := queue("a Pending c Cluster c", "b Pending d Cluster d")
		Expect(mayBegin(passes, 1)).NotTo(ContainElement("b"))
		edit(&passes[0])
		Expect(mayBegin(passes, 1)).To(ContainElement("b"))
	},
		Entry("that is paused", func(p *rebootv1.RollingReboot) { p.Spec.Paused = true }),
		Entry("that is cancelled", func(p *rebootv1.RollingReboot) { p.Spec.Cancel = true }),
		Entry("that is for later", func(p *rebootv1.RollingReboot) { p.Spec.BootedBefore = new(metav1.NewTime(start.Add(time.Second))) }),
		Entry("that has no target", func(p *rebootv1.RollingReboot) { delete(p.Labels, clusterv1.ClusterNameLabel) }),
		Entry("that cannot be read", func(p *rebootv1.RollingReboot) { p.Spec.UntilKernel = "new" }),
		Entry("whose state is damaged", func(p *rebootv1.RollingReboot) { p.Annotations = map[string]string{rebootv1.PassAnnotation: "{"} }),
	)

	It("keeps its order through a move", func() {
		passes, cluster := queue("z Pending c md one", "a Pending c md one"), &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "c"}}
		for i := range passes {
			passes[i] = *rolling.Adopt(&passes[i], cluster, start)
			passes[i].CreationTimestamp = metav1.NewTime(start)
			Expect(rolling.Adopt(&passes[i], cluster, start)).To(Equal(&passes[i]))
		}
		Expect(mayBegin(passes, 0)).To(ConsistOf("z"))
	})
})

var _ = Describe("Adopting a pass", func() {
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "demo", UID: "uid"}}
	var pass *rebootv1.RollingReboot
	BeforeEach(func() { pass = &queue("fix Pending other Cluster demo")[0] })

	It("gives it its phase, and its Cluster as label and owner", func() {
		delete(pass.Labels, rebootv1.PhaseLabel)
		adopted := rolling.Adopt(pass, cluster, start)
		Expect(adopted.Labels).To(Equal(map[string]string{rebootv1.PhaseLabel: "Pending", clusterv1.ClusterNameLabel: "demo"}))
		Expect(adopted.OwnerReferences).To(ConsistOf(HaveField("UID", cluster.UID)))
	})

	It("takes no label's word for a target that does not exist", func() {
		Expect(rolling.Adopt(pass, nil, start).Labels).To(Equal(map[string]string{rebootv1.PhaseLabel: "Pending"}))
	})

	It("ends one that is cancelled and has no Cluster, once", func() {
		pass.Spec.Cancel = true
		Expect(rolling.Adopt(pass, cluster, start).Phase()).To(Equal(rebootv1.RollingPending))
		ended := rolling.Adopt(pass, nil, start)
		Expect(ended.Phase()).To(Equal(rebootv1.RollingCancelled))
		Expect(rolling.Adopt(ended, nil, start.Add(time.Hour))).To(Equal(ended))
	})

	It("does not write over damaged state", func() {
		pass.Annotations = map[string]string{rebootv1.PassAnnotation: "{"}
		Expect(stored.PassOf(rolling.Adopt(pass, cluster, start))).Error().To(HaveOccurred())
	})
})
