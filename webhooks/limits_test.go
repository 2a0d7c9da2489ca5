package webhooks_test

import (
	"fmt"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/webhooks"
)

// selectorOf has so many keys and values.
func selectorOf(terms int) *metav1.LabelSelector {
	values := make([]string, terms-1)
	for i := range values {
		values[i] = strconv.Itoa(i)
	}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "name", Operator: metav1.LabelSelectorOpIn, Values: values}}}
}

var _ = Describe("A selector", func() {
	policyWith := func(spec rebootv1.RebootPolicySpec) client.Object {
		return &rebootv1.RebootPolicy{ObjectMeta: named("large"), Spec: spec}
	}

	DescribeTable("may have 10,000 keys and values, and no more", func(ctx SpecContext, path string, with func(*metav1.LabelSelector) client.Object) {
		Expect(user.Create(ctx, with(selectorOf(10000)), client.DryRunAll)).To(Succeed())
		Expect(user.Create(ctx, with(selectorOf(10001)))).To(MatchError(ContainSubstring(path + ": Invalid value: has 10001 keys and values, and the most is 10000: give")))
	},
		EntryDescription("%[1]s"),
		Entry(nil, "spec.machineSelector", func(s *metav1.LabelSelector) client.Object {
			return policyWith(rebootv1.RebootPolicySpec{MachineSelector: s})
		}),
		Entry(nil, "spec.gates.pods[0].selector", func(s *metav1.LabelSelector) client.Object {
			return policyWith(rebootv1.RebootPolicySpec{Gates: &rebootv1.Gates{Pods: []rebootv1.PodGate{{Selector: *s}}}})
		}),
		Entry(nil, "spec.clusterSelector", func(s *metav1.LabelSelector) client.Object {
			return &rebootv1.HostProfile{ObjectMeta: named("large"), Spec: rebootv1.HostProfileSpec{ClusterSelector: s}}
		}),
		Entry(nil, "spec.selector", func(s *metav1.LabelSelector) client.Object {
			p := pass("large", "target: {kind: Cluster, name: demo}")
			p.Spec.Selector = s
			return p
		}),
	)

	It("that is larger and already stored keeps no other field from changing", func(ctx SpecContext) {
		old := policy("large")
		old.Spec.MachineSelector = selectorOf(10001)
		changed := old.DeepCopy()
		changed.Spec.Paused = true
		Expect(webhooks.RebootPolicy{Reader: user}.ValidateUpdate(ctx, old, changed)).Error().NotTo(HaveOccurred())
		changed.Spec.MachineSelector = selectorOf(10002)
		Expect(webhooks.RebootPolicy{Reader: user}.ValidateUpdate(ctx, old, changed)).Error().To(MatchError(apierrors.IsInvalid, "Invalid"))
	})
})

var _ = Describe("A refusal", func() {
	withWrongFields := func(count int) *rebootv1.HostProfile {
		fields := make([]string, count)
		for i := range fields {
			fields[i] = fmt.Sprintf(`"f%d":1`, i)
		}
		config := &apiextensionsv1.JSON{Raw: []byte("{" + strings.Join(fields, ",") + "}")}
		return &rebootv1.HostProfile{ObjectMeta: named("wrong"), Spec: rebootv1.HostProfileSpec{Kubelet: &rebootv1.HostKubelet{Config: config}}}
	}

	DescribeTable("names the first 20 faults", func(ctx SpecContext, faults int, more bool) {
		err := user.Create(ctx, withWrongFields(faults))
		Expect(err).To(MatchError(apierrors.IsInvalid, "Invalid"))
		Expect(strings.Count(err.Error(), "unknown field")).To(Equal(20))
		Expect(strings.HasSuffix(err.Error(), "mend these to see the rest")).To(Equal(more))
	}, EntryDescription("of %[1]d"), Entry(nil, 20, false), Entry(nil, 21, true), Entry(nil, 50000, true))

	It("repeats no long value, and no control character", func(ctx SpecContext) {
		p := policy("wrong")
		p.Spec.HostPod = &rebootv1.HostPod{ImagePullSecrets: []corev1.LocalObjectReference{{Name: strings.Repeat("a", 1<<20)}}}
		p.Spec.MachineSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"\x1b[2J": "a"}}
		Expect(user.Create(ctx, p)).To(MatchError(And(prosetest.BeOneLine(2000), ContainSubstring("spec.machineSelector: "), ContainSubstring("imagePullSecrets[0].name: "))))
	})
})
