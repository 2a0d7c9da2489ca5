package rules_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// now is a Monday.
var now = time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)

type (
	spec        = rebootv1.RebootPolicySpec
	annotations = map[string]string
)

// scene is a Machine and all that is above it.
type scene struct {
	cluster, owner, machine annotations
	// specs are those of policies named a, b, c and so on.
	specs []spec
}

func (s scene) book() *rules.Book {
	policies := make([]rebootv1.RebootPolicy, len(s.specs))
	for i := range s.specs {
		policies[i] = rebootv1.RebootPolicy{ObjectMeta: metav1.ObjectMeta{Name: string(rune('a' + i))}, Spec: s.specs[i]}
	}
	// The order in which they are listed must not matter.
	slices.Reverse(policies)
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "demo", Labels: map[string]string{"env": "prod"}, Annotations: s.cluster}}
	return rules.NewBook(cluster, policies, now)
}

func (s scene) rules() *rules.Rules {
	return s.book().For(machineWith("web", s.machine), rules.Source{Name: "MachineDeployment md", Annotations: s.owner})
}

func under(specs ...spec) *rules.Rules {
	return scene{specs: specs}.rules()
}

func machineWith(tier string, a annotations) *clusterv1.Machine {
	return &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"tier": tier}, Annotations: a}}
}

func selector(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

// at is a time of today.
func at(hour int) time.Time {
	return time.Date(2027, 3, 1, hour, 0, 0, 0, time.UTC)
}

func freeze(from, until int) []rebootv1.Freeze {
	return []rebootv1.Freeze{{From: metav1.NewTime(at(from)), Until: metav1.NewTime(at(until)), Reason: "sale"}}
}

var _ = Describe("Policies", func() {
	It("apply where both selectors match, and an absent or empty one matches all", func() {
		r := under(
			spec{},
			spec{ClusterSelector: selector("env", "prod"), MachineSelector: selector("tier", "web")},
			spec{ClusterSelector: selector("env", "test"), MachineSelector: selector("tier", "web")},
			spec{ClusterSelector: selector("env", "prod"), MachineSelector: selector("tier", "db")},
			spec{MachineSelector: &metav1.LabelSelector{}},
		)
		Expect(r.PolicyNames).To(Equal([]string{"a", "b", "e"}))
		Expect(rules.Lost([]string{"a", "d", "gone"}, r.PolicyNames)).To(Equal([]string{"d", "gone"}))
	})

	It("pause whatever the priority", func() {
		Expect(under(spec{Priority: 9}, spec{Paused: true}).Paused).To(ContainSubstring("RebootPolicy b"))
	})

	broken := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "Near"}}}
	DescribeTable("that cannot be read still apply, and name the field", func(s spec, field string) {
		Expect(under(s).Invalid).To(And(ContainSubstring("RebootPolicy a"), ContainSubstring(field)))
	},
		EntryDescription("%[2]s"),
		Entry(nil, spec{ClusterSelector: broken}, "spec.clusterSelector"),
		Entry(nil, spec{MachineSelector: broken}, "spec.machineSelector"),
		Entry(nil, spec{Drain: &rebootv1.Drain{PodSelector: broken}}, "spec.drain.podSelector"),
		Entry(nil, spec{MaxUnavailable: new(intstr.FromString("half"))}, "spec.maxUnavailable"),
		Entry(nil, spec{Windows: []string{}}, "spec.windows"),
		Entry(nil, spec{Windows: []string{"Mon", "10:00-10:00"}}, "spec.windows[1]"),
		Entry(nil, spec{Freezes: freeze(12, 12)}, "spec.freezes[0].until"),
		Entry(nil, spec{Freezes: []rebootv1.Freeze{{Until: metav1.NewTime(now)}}}, "spec.freezes[0].from"),
	)
})

var _ = Describe("Annotations", func() {
	asks := func(hour int) annotations {
		return annotations{rebootv1.RequestedAtAnnotation: at(hour).Format(time.RFC3339)}
	}

	It("give the latest trigger that has passed, and the earliest that has not", func() {
		Expect(scene{cluster: asks(8), owner: asks(9), machine: asks(7)}.rules().Trigger).To(Equal(rules.Trigger{At: at(9), Source: "MachineDeployment md"}))
		r := scene{cluster: asks(13), owner: asks(12), machine: asks(7)}.rules()
		Expect(r.Trigger.At).To(Equal(at(7)))
		Expect(r.NextTrigger).To(Equal(at(12)))
	})

	It("are credited to their origin, not to the copy on the Machine", func() {
		both := asks(9)
		both[rebootv1.HoldAnnotation] = "audit"
		r := scene{owner: both, machine: both}.rules()
		Expect(r.Trigger.Source).To(Equal("MachineDeployment md"))
		Expect(r.Held).To(HaveSuffix("MachineDeployment md: audit"))
	})

	DescribeTable("that cannot be read are named, with their object", func(key string, unknownTrigger bool) {
		r := scene{cluster: annotations{key: "soon"}}.rules()
		Expect(r.Invalid).To(And(ContainSubstring(key), ContainSubstring("Cluster demo")))
		Expect(r.TriggerUnreadable).To(Equal(unknownTrigger))
	}, EntryDescription("%[1]s"), Entry(nil, rebootv1.RequestedAtAnnotation, true), Entry(nil, rebootv1.WindowAnnotation, false))

	It("of one Machine never leak to another", func() {
		book, owner := scene{specs: []spec{{MachineSelector: selector("tier", "db")}}}.book(), rules.Source{Name: "one"}
		plain := book.For(machineWith("web", nil), owner)
		Expect(book.For(machineWith("web", annotations{"note": "x"}), owner)).To(BeIdenticalTo(plain))
		Expect(book.For(machineWith("db", nil), owner).PolicyNames).To(ConsistOf("a"))
		Expect(book.For(machineWith("web", asks(9)), owner).Trigger.At).To(Equal(at(9)))
		Expect(book.For(machineWith("web", annotations{rebootv1.HoldAnnotation: ""}), owner).Held).NotTo(BeEmpty())
		Expect(book.For(machineWith("web", annotations{rebootv1.WindowAnnotation: ""}), owner).Invalid).NotTo(BeEmpty())
		Expect(book.For(machineWith("web", nil), rules.Source{Name: "two", Annotations: asks(9)}).Trigger.At).To(Equal(at(9)))
	})
})

var _ = Describe("The opening", func() {
	var never time.Time
	windows := func(texts ...string) spec { return spec{Windows: texts} }

	DescribeTable("is", func(s scene, reason string, until, changes time.Time) {
		opening := s.rules().Opening(rules.Exemption{}, 0)
		Expect(opening.Reason).To(Equal(reason))
		Expect(opening.Until).To(Equal(until))
		Expect(opening.Changes).To(Equal(changes))
	},
		Entry("endless by default", scene{}, "", never, never),
		Entry("the union of one policy's windows", scene{specs: []spec{windows("09:00-11:00", "11:00-13:00")}}, "", at(13), at(13)),
		Entry("the overlap of several policies'", scene{specs: []spec{windows("09:00-15:00"), windows("12:00-18:00")}}, "OutsideWindow", at(12), at(12)),
		Entry("the overlap of policies and annotations", scene{
			specs:   []spec{windows("09:00-15:00")},
			cluster: annotations{rebootv1.WindowAnnotation: "Sun; Mon"},
			machine: annotations{rebootv1.WindowAnnotation: "10:00-14:00"},
		}, "", at(14), at(14)),
		Entry("none if windows never overlap", scene{specs: []spec{windows("Mon"), windows("Tue")}}, "OutsideWindow", never, never),
		Entry("cut short by another policy's freeze", scene{specs: []spec{windows("09:00-15:00"), {Freezes: freeze(12, 13)}}}, "", at(12), at(12)),
		Entry("after freezes that touch", scene{specs: []spec{{Freezes: freeze(10, 12)}, {Freezes: freeze(12, 14)}}}, "Frozen", at(14), at(12)),
		Entry("the first window after a freeze", scene{specs: []spec{windows("16:00-18:00"), {Freezes: freeze(10, 12)}}}, "Frozen", at(16), at(12)),
		Entry("judged again when a freeze begins outside the window", scene{specs: []spec{windows("16:00-18:00"), {Freezes: freeze(12, 13)}}}, "OutsideWindow", at(16), at(12)),
	)

	DescribeTable("for work of an hour is", func(s spec, reason string, until, changes time.Time) {
		r := under(s)
		Expect(r.Opening(rules.Exemption{}, 0).Reason).To(BeEmpty())
		Expect(r.Opening(rules.Exemption{}, time.Hour)).To(And(HaveField("Reason", reason), HaveField("Until", until), HaveField("Changes", changes)))
	},
		Entry("endless by default", spec{}, "", never, never),
		Entry("open until an hour before the end", windows("09:00-13:00"), "", at(13), at(12)),
		Entry("the next window that is long enough", windows("09:00-11:00", "12:00-12:30", "14:00-16:00"), "OutsideWindow", at(14), at(11)),
		Entry("after a freeze that would cut it short", spec{Freezes: freeze(11, 13)}, "OutsideWindow", at(13), at(11)),
		Entry("none if no window is long enough", windows("10:15-11:00"), "OutsideWindow", never, at(11)),
	)

	It("sets aside windows and freezes each on its own", func() {
		r := under(spec{Windows: []string{"Sun"}, Freezes: freeze(10, 12)})
		Expect(r.Opening(rules.Exemption{Window: true}, 0).Reason).To(Equal("Frozen"))
		Expect(r.Opening(rules.Exemption{Freeze: true}, 0).Reason).To(Equal("OutsideWindow"))
		Expect(r.Opening(rules.Exemption{Window: true, Freeze: true}, 0)).To(BeZero())
	})

	It("names the windows that never overlap", func() {
		Expect(under(windows("Mon"), windows("Tue")).Opening(rules.Exemption{}, 0).Message).To(
			And(ContainSubstring("RebootPolicy a, RebootPolicy b"), ContainSubstring("never overlap")))
	})
})
