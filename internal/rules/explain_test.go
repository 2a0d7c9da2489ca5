package rules_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

func explained(name, value, origin string) rules.Entry {
	return rules.Entry{Name: name, Value: value, Origin: origin}
}

var _ = Describe("The listing of rules", func() {
	It("gives each setting the value that won and its policy, and marks defaults", func() {
		r := under(
			timeouts(rebootv1.Timeouts{BootSeconds: new(int32(900)), DrainSeconds: new(int32(60))}),
			ranked(1, timeouts(rebootv1.Timeouts{BootSeconds: new(int32(300))})),
		)
		Expect(r.Settings.Explain()).To(ContainElements(
			explained("timeouts.bootSeconds", "300", "RebootPolicy b"),
			explained("timeouts.drainSeconds", "60", "RebootPolicy a"),
			explained("timeouts.signalSeconds", "300", "default"),
			explained("drain.gracePeriodSeconds", "each pod's own", "default"),
			explained("detection", "off", "default"),
		))
	})

	It("has every setting that merges", func() {
		var full spec
		Expect(yaml.UnmarshalStrict([]byte(`
allowControlPlaneOutage: false
onFailure: HandBack
method: {type: Command, command: [reboot], fallback: Metal3, powerOff: Hard}
drain: {skip: false, podSelector: {matchLabels: {a: b}}, gracePeriodSeconds: 0, onTimeout: Fail, loadBalancerSeconds: 1, autoscalerGraceSeconds: 1}
verify: {allocatable: false, workloads: false, settleSeconds: 1}
timeouts: {drainSeconds: 1, signalSeconds: 1, bootSeconds: 1, nodeChecksSeconds: 1, clusterChecksSeconds: 1}
hostPod: {image: i, imagePullSecrets: [{name: s}], priorityClassName: p, resources: {}}
detection: {mode: DetectOnly, sentinelFiles: [/f], newerKernel: true, command: {args: [c], neededExitCodes: [1]}, maxUptime: 1d,
  nodeConditions: [{type: T}], nodeLabels: [{key: k}], nodeAnnotations: [{key: k}], intervalSeconds: 1, timeoutSeconds: 1, settleSeconds: 1, retrySeconds: 1}
`), &full)).To(Succeed())
		settings := under(full).Settings
		Expect(settings.Explain()).To(And(HaveLen(len(settings.Origins)), HaveEach(HaveField("Origin", "RebootPolicy a")),
			ContainElement(explained("drain.gracePeriodSeconds", "0", "RebootPolicy a"))))
	})

	It("lists every restriction, also the limits that other Machines bring", func() {
		r := under(
			spec{Windows: []string{"Sat"}, Freezes: append(freeze(1, 2), freeze(12, 13)...), MaxUnavailable: new(intstr.Parse("25%"))},
			spec{Windows: []string{"Sat,Sun"}, Gates: &rebootv1.Gates{Prometheus: []rebootv1.PrometheusGate{{Name: "alerts"}}},
				Hooks: &rebootv1.Hooks{PreDrain: []rebootv1.Hook{{Name: "noout"}}}},
		)
		all := under(spec{MaxUnavailable: new(intstr.Parse("25%"))}, spec{}, spec{MaxUnavailable: new(intstr.Parse("1"))}).Policies
		Expect(r.Restrictions(rules.Surroundings{
			GroupPolicies: all,
			Machine:       rules.Source{Name: "the Machine", Annotations: annotations{rebootv1.MaxUnavailableAnnotation: "9"}},
			Node:          rules.Source{Name: "the Node", Annotations: annotations{rebootv1.HoldAnnotation: ""}},
		})).To(ConsistOf(
			explained("windows", `["Sat"]`, "RebootPolicy a"),
			explained("windows", `["Sat,Sun"]`, "RebootPolicy b"),
			explained("freezes", "2027-03-01T12:00:00Z to 2027-03-01T13:00:00Z: sale", "RebootPolicy a"),
			explained("gates.prometheus", "alerts", "RebootPolicy b"),
			explained("hooks.preDrain", "noout", "RebootPolicy b"),
			explained("maxUnavailable", `"25%"`, "RebootPolicy a"),
			explained("maxUnavailable", "1", "RebootPolicy c, through other Machines"),
			explained("maxUnavailablePerCluster", "one group at a time", "default"),
			explained(rebootv1.HoldAnnotation, `""`, "the Node"),
		))
	})
})
