package webhooks_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const (
	requestedAt    = rebootv1.RequestedAtAnnotation
	acknowledgedAt = rebootv1.FailuresAcknowledgedAtAnnotation
	past           = "2024-03-01T00:00:00Z"
	// It is a Friday.
	future = "2100-01-01T12:00:00Z"
)

// annotate does what `kubectl annotate --overwrite` does.
func annotate(ctx context.Context, c client.Client, object client.Object, key, value string, opts ...client.PatchOption) error {
	patch := client.MergeFrom(object.DeepCopyObject().(client.Object)) //nolint:forcetypeassert // A copy has the type of its original.
	all := annotations{key: value}
	for k, v := range object.GetAnnotations() {
		if k != key {
			all[k] = v
		}
	}
	object.SetAnnotations(all)
	return c.Patch(ctx, object, patch, opts...)
}

var _ = Describe("Annotations", func() {
	var md *clusterv1.MachineDeployment

	BeforeEach(func(ctx SpecContext) {
		md = deployment()
		Expect(user.Create(ctx, md)).To(Succeed())
	})

	DescribeTable("are accepted as people type them", func(ctx SpecContext, key, value string) {
		Expect(callsDuring(func() { Expect(annotate(ctx, user, md, key, value)).To(Succeed()) })).To(BeEquivalentTo(1))
		Expect(warnings).To(BeEmpty())
	},
		EntryDescription("%s=%q"),
		Entry(nil, requestedAt, past),
		Entry(nil, requestedAt, " 2024-03-01 01:00 +0100\r\n"),
		Entry(nil, rebootv1.WindowAnnotation, "sat,SUN; Mon-Fri 22:00-04:00 Europe/Berlin;"),
		Entry(nil, rebootv1.MaxUnavailableAnnotation, " 25 %"),
		Entry(nil, rebootv1.HoldAnnotation, ""),
		Entry(nil, acknowledgedAt, " 2024-03-01 01:00 +0100\r\n"),
	)

	DescribeTable("are refused, naming the key and the cure", func(ctx SpecContext, key, value, cure string) {
		Expect(annotate(ctx, user, md, key, value)).To(SatisfyAll(
			MatchError(ContainSubstring("metadata.annotations[%s]", key)), MatchError(ContainSubstring(cure))))
	},
		EntryDescription("%[1]s=%[2]q"),
		Entry(nil, requestedAt, "now", "date -u"),
		Entry(nil, requestedAt, "", "date -u"),
		Entry(nil, acknowledgedAt, "true", "date -u"),
		Entry(nil, requestedAt, "2027-03-01T10:00:00", "2027-03-01T10:00:00Z"),
		Entry(nil, rebootv1.WindowAnnotation, "Sat 22:00-04:00 Europe/Berlim", "IANA"),
		Entry(nil, rebootv1.WindowAnnotation, "", "empty"),
		Entry(nil, rebootv1.MaxUnavailableAnnotation, "-1", "a count such as 2"),
	)

	DescribeTable("that are misspelt get a warning with the right keys", func(ctx SpecContext, key string) {
		Expect(annotate(ctx, user, md, key, past)).To(Succeed())
		Expect(warnings).To(ConsistOf(SatisfyAll(ContainSubstring(key), ContainSubstring("requested-at, hold"))))
	}, Entry(nil, rebootv1.KeyPrefix+"requestedAt"), Entry(nil, rebootv1.KeyPrefix+"Hold"), Entry(nil, "Reboot.cluster.x-k8s.io/hold"))

	It("of others and of the manager, a removal and a status never reach the webhook", func(ctx SpecContext) {
		Expect(annotate(ctx, user, md, requestedAt, past)).To(Succeed())
		Expect(callsDuring(func() {
			Expect(user.Create(ctx, machine("w1"))).To(Succeed())
			others := []string{"example.org/window", rebootv1.PreDrainHookPrefix + "db", rebootv1.PostDrainHookPrefix + "db", rebootv1.PostBootHookPrefix + "db"}
			for _, key := range append(rebootv1.ManagerAnnotations(), others...) {
				Expect(callsDuring(func() { Expect(annotate(ctx, user, md, key, "anything")).To(Succeed()) })).
					To(BeZero(), "the match condition in config/webhook/manifests.yaml must leave out %s", key)
			}
			md.Annotations[requestedAt], md.Status.Phase = "now", "Running"
			Expect(user.Status().Update(ctx, md)).To(Succeed())
			md.Annotations = nil
			Expect(user.Update(ctx, md)).To(Succeed())
			Expect(user.Delete(ctx, md)).To(Succeed())
		})).To(BeZero())
	})

	It("of hooks and of the manager get no warning beside one that is judged", func(ctx SpecContext) {
		md.Annotations = annotations{requestedAt: past}
		for _, key := range append(rebootv1.ManagerAnnotations(), rebootv1.PreDrainHookPrefix+"db", rebootv1.PostBootHookPrefix+"db") {
			md.Annotations[key] = "anything"
		}
		Expect(callsDuring(func() { Expect(user.Update(ctx, md)).To(Succeed()) })).To(BeEquivalentTo(1))
		Expect(warnings).To(BeEmpty())
	})

	It("that acknowledge failures in the future get a warning", func(ctx SpecContext) {
		Expect(annotate(ctx, user, md, acknowledgedAt, future)).To(Succeed())
		Expect(warnings).To(ConsistOf(SatisfyAll(ContainSubstring(acknowledgedAt), ContainSubstring("in the future (%s)", future))))
	})

	It("get past while the webhook is down, and are not held against later writes", func(ctx SpecContext) {
		whileDown(func() { Expect(annotate(ctx, user, md, rebootv1.WindowAnnotation, "Someday")).To(Succeed()) })
		Expect(annotate(ctx, user, md, requestedAt, past)).To(Succeed())
		Expect(warnings).To(ConsistOf(HaveSuffix("will wait until metadata.annotations[%s] can be read", rebootv1.WindowAnnotation)))
	})

	Describe("that Cluster API copies, and that cannot be read,", func() {
		unreadable := func() *clusterv1.Machine {
			m := machine("w1")
			m.Annotations = annotations{requestedAt: "now"}
			return m
		}
		onlyAWarning := ConsistOf(ContainSubstring("correct it where it was copied from"))

		DescribeTable("get only a warning", func(ctx SpecContext, manager string) {
			m := unreadable()
			Expect(user.Create(ctx, m, client.FieldOwner(manager))).To(Succeed())
			Expect(warnings).To(onlyAWarning)
			Expect(annotate(ctx, user, m, requestedAt, "later", client.FieldOwner(manager))).To(Succeed())

			Expect(annotate(ctx, user, m.DeepCopy(), requestedAt, "soon", client.FieldOwner("kubectl-annotate"))).To(MatchError(ContainSubstring("denied")))
			Expect(annotate(ctx, user, m, requestedAt, "soon")).To(MatchError(ContainSubstring("denied")))
		}, Entry(nil, "capi-machineset"), Entry(nil, "capi-topology"), Entry(nil, "machinepool-controller"))

		It("get only a warning in a move, where clusterctl is known by its user agent", func(ctx SpecContext) {
			source := unreadable()
			whileDown(func() { Expect(user.Create(ctx, source)).To(Succeed()) })
			Expect(user.Delete(ctx, source)).To(Succeed())
			source.ResourceVersion = ""

			Expect(user.Create(ctx, source.DeepCopy())).To(MatchError(ContainSubstring("denied")))
			Expect(connect("clusterctl").Create(ctx, source)).To(Succeed())
			Expect(warnings).To(onlyAWarning)
		})

		It("get only a warning on a new object that has a controller", func(ctx SpecContext) {
			m := unreadable()
			m.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(md, clusterv1.GroupVersion.WithKind("MachineDeployment"))}
			Expect(user.Create(ctx, m)).To(Succeed())
			Expect(warnings).To(onlyAWarning)
			Expect(annotate(ctx, user, m, requestedAt, "soon")).To(MatchError(ContainSubstring("denied")))
		})
	})

	It("that a topology copies into a template get no warning of being ignored there", func(ctx SpecContext) {
		md.Spec.Template.Annotations = annotations{rebootv1.MaxUnavailableAnnotation: "2"}
		Expect(user.Update(ctx, md, client.FieldOwner("capi-topology"))).To(Succeed())
		Expect(warnings).To(BeEmpty())
	})

	Describe("that ask for a reboot which will wait", func() {
		It("say that the time is in the future", func(ctx SpecContext) {
			Expect(annotate(ctx, user, md, requestedAt, future)).To(Succeed())
			Expect(warnings).To(ConsistOf(HaveSuffix("no reboot before " + future)))
		})

		It("name a hold, whatever its text", func(ctx SpecContext) {
			Expect(annotate(ctx, user, md, rebootv1.HoldAnnotation, "100% \"full\"\r\ndisk")).To(Succeed())
			Expect(annotate(ctx, user, md, requestedAt, past)).To(Succeed())
			Expect(warnings).To(ConsistOf(HaveSuffix(`%s is removed: 100%% "full" disk`, rebootv1.HoldAnnotation)))
		})

		It("name the next window", func(ctx SpecContext) {
			window, opens := laterWindow()
			Expect(annotate(ctx, user, md, rebootv1.WindowAnnotation, window)).To(Succeed())
			Expect(annotate(ctx, user, md, requestedAt, past)).To(Succeed())
			Expect(warnings).To(ConsistOf(HaveSuffix("next opens at " + opens.Format(time.RFC3339))))
		})

		It("count the window from the requested time", func(ctx SpecContext) {
			Expect(annotate(ctx, user, md, rebootv1.WindowAnnotation, "Sun")).To(Succeed())
			Expect(annotate(ctx, user, md, requestedAt, future)).To(Succeed())
			Expect(warnings).To(ConsistOf(ContainSubstring("in the future"), HaveSuffix("next opens at 2100-01-03T00:00:00Z")))
		})

		It("join a template's window with the object's own", func(ctx SpecContext) {
			md.Annotations = annotations{rebootv1.WindowAnnotation: "Sat"}
			md.Spec.Template.Annotations = annotations{rebootv1.WindowAnnotation: "Sun", requestedAt: past}
			Expect(user.Update(ctx, md)).To(Succeed())
			Expect(warnings).To(ConsistOf(ContainSubstring("never open together")))
		})

		It("say nothing of a window that is open", func(ctx SpecContext) {
			Expect(annotate(ctx, user, md, rebootv1.WindowAnnotation, "daily")).To(Succeed())
			Expect(annotate(ctx, user, md, requestedAt, past)).To(Succeed())
			Expect(warnings).To(BeEmpty())
		})
	})
})
