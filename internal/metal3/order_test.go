package metal3_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const reboot = "reboot.metal3.io"

var theOrder = stored.Order{Reboot: "request-1", BootID: "boot-1", Deadline: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Method: rebootv1.MethodMetal3}

func free(ctx context.Context) *metal3.BareMetalHost {
	GinkgoHelper()
	host, err := hosts.Of(ctx, machine)
	Expect(err).NotTo(HaveOccurred())
	return host
}

func order(ctx context.Context) {
	GinkgoHelper()
	Expect(hosts.Order(ctx, free(ctx), "r1", theOrder, rebootv1.PowerOffSoft)).To(Succeed())
}

func ordered(ctx context.Context) *metal3.BareMetalHost {
	GinkgoHelper()
	host, err := hosts.Ordered(ctx, machine.Namespace, "r1")
	Expect(err).NotTo(HaveOccurred())
	Expect(host).NotTo(BeNil())
	return host
}

// consume does what the operator does once the host is off.
func consume(ctx context.Context) {
	GinkgoHelper()
	changeHost(ctx, `{"metadata":{"annotations":{"reboot.metal3.io":null}}}`)
}

var _ = Describe("An order", func() {
	DescribeTable("adds its marks and nothing else, and leaves no trace when it is retracted",
		func(ctx SpecContext, mode rebootv1.PowerOffMode, value string) {
			changeHost(ctx, `{"metadata":{"labels":{"rack":"1"},"annotations":{"note":"x"}}}`)
			before := wholeHost(ctx)
			Expect(hosts.Order(ctx, free(ctx), "r1", theOrder, mode)).To(Succeed())

			expected := before.DeepCopy()
			expected.SetLabels(map[string]string{"rack": "1", rebootv1.OrderOfLabel: "r1"})
			expected.SetAnnotations(map[string]string{"note": "x", reboot: value, rebootv1.OrderAnnotation: theOrder.Annotations()[rebootv1.OrderAnnotation]})
			Expect(wholeHost(ctx)).To(Equal(expected))
			Expect(ordered(ctx).Waiting()).To(BeTrue())

			Expect(hosts.Retract(ctx, ordered(ctx))).To(Succeed())
			Expect(wholeHost(ctx)).To(Equal(before))
		},
		Entry("by default", rebootv1.PowerOffMode(""), `{"mode":"soft","orderOf":"r1"}`),
		Entry("hard", rebootv1.PowerOffHard, `{"mode":"hard","orderOf":"r1"}`),
	)

	It("is found only by its own name and namespace, and keeps other requests away until it is retracted", func(ctx SpecContext) {
		order(ctx)
		Expect(hosts.Ordered(ctx, machine.Namespace, "r2")).To(BeNil())
		Expect(hosts.Ordered(ctx, "default", "r1")).To(BeNil())

		consume(ctx)
		host := ordered(ctx)
		Expect(host.Waiting()).To(BeFalse())
		Expect(stored.OrderOf(host)).To(Equal(theOrder))
		Expect(refusal(ctx)).To(beRefused("another request's order"))

		Expect(hosts.Retract(ctx, host)).To(Succeed())
		Expect(refusal(ctx)).To(Succeed())
	})

	DescribeTable("leaves alone a reboot that someone asked for after it",
		func(ctx SpecContext, key, value string) {
			order(ctx)
			consume(ctx)
			changeHost(ctx, annotation(key, value))
			host := ordered(ctx)
			Expect(host.Waiting()).To(BeFalse())

			Expect(hosts.Retract(ctx, host)).To(Succeed())
			Expect(wholeHost(ctx).GetAnnotations()).To(Equal(map[string]string{key: value}))
		},
		Entry("with no value", reboot, ""),
		Entry("in the same mode", reboot, `{"mode":"soft"}`),
		Entry("that holds the host off", reboot+"/fence", ""),
	)

	It("is neither given nor retracted on a stale view", func(ctx SpecContext) {
		stale := free(ctx)
		order(ctx)
		waiting := ordered(ctx)
		consume(ctx)
		before := wholeHost(ctx)

		Expect(hosts.Order(ctx, stale, "r1", theOrder, rebootv1.PowerOffSoft)).To(MatchError(apierrors.IsConflict, "a conflict"))
		Expect(hosts.Retract(ctx, waiting)).To(MatchError(apierrors.IsConflict, "a conflict"))
		Expect(wholeHost(ctx)).To(Equal(before))
	})

	It("needs no retracting from a host that is gone", func(ctx SpecContext) {
		order(ctx)
		host := ordered(ctx)
		Expect(admin.Delete(ctx, rawHost())).To(Succeed())
		Expect(hosts.Retract(ctx, host)).To(Succeed())
	})
})
