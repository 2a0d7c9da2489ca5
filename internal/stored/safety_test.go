package stored_test

import (
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// These strings are in users' clusters too, and never change.
const (
	progressV2 = `{"tookSeconds":90,"attempt":{"undoAt":"2027-03-01T10:00:00Z","template":"0a1b2c","budgets":["shop/web"],` +
		`"usualSeconds":600,"blind":true,"graceUntil":"2027-03-01T10:05:00Z","bare":true,"hooked":true,` +
		`"before":{"allocatable":{"example.org/gpu":"8"},"workloads":[{"kind":"Deployment","namespace":"shop","name":"web","ready":2}],"loadBalancers":true},` +
		`"healthyAt":"2027-03-01T10:01:00Z","verifiedAt":"2027-03-01T10:02:00Z","uncordonedAt":"2027-03-01T10:03:00Z",` +
		`"failure":"Check","failedAt":"2027-03-01T10:04:00Z"}}`
	borrowedV1 = `{"reboot":"request","excluded":true,"protected":true,"prior":"","until":"2027-03-01T10:01:00Z"}`
	failuresV1 = `{"MachineDeployment/md":[{"machine":"md-1","startedAt":"2027-03-01T10:01:00Z","at":"2027-03-01T10:02:00Z"}]}`
	hookJobV1  = `{"reboot":"request","hook":"cleanup hook noout of RebootPolicy ceph","stage":"cleanup","order":1,"ignoreFailure":true}`

	borrowedKey = "reboot.cluster.x-k8s.io/borrowed"
	failuresKey = "reboot.cluster.x-k8s.io/failures"
	hookJobKey  = "reboot.cluster.x-k8s.io/hook"
)

var _ = DescribeTable("Progress through hooks, checks and failures is read and written", func(text string, progress stored.Progress) {
	Expect(progressOf(text)).To(BeComparableTo(progress))
	var record rebootv1.MachineReboot
	progress.WriteTo(&record)
	Expect(record.Annotations).To(HaveKeyWithValue(progressKey, MatchJSON(text)))
},
	Entry("with everything", progressV2, stored.Progress{TookSeconds: 90, Attempt: stored.Attempt{
		UndoAt: minute(0), Template: "0a1b2c", Budgets: []string{"shop/web"}, UsualSeconds: 600, Blind: true, GraceUntil: minute(5), Bare: true, Hooked: true,
		Before: stored.Baseline{
			Allocatable: corev1.ResourceList{"example.org/gpu": resource.MustParse("8")}, LoadBalancers: true,
			Workloads: []stored.Workload{{Kind: "Deployment", Namespace: "shop", Name: "web", Ready: 2}},
		},
		HealthyAt: minute(1), VerifiedAt: minute(2), UncordonedAt: minute(3), Failure: stored.FailureCheck, FailedAt: minute(4),
	}}),
	Entry("with a failed boot", `{"attempt":{"failure":"Boot"}}`, stored.Progress{Attempt: stored.Attempt{Failure: stored.FailureBoot}}),
	Entry("with a failed drain", `{"attempt":{"failure":"Drain"}}`, stored.Progress{Attempt: stored.Attempt{Failure: stored.FailureDrain}}),
)

var _ = Describe("What is borrowed on a Node", func() {
	It("is read and written in its first format", func() {
		golden := stored.Borrowed{Reboot: "request", Excluded: true, Protected: true, Prior: new(""), Until: minute(1)}
		Expect(stored.BorrowedOf(&corev1.Node{ObjectMeta: annotated(borrowedKey, borrowedV1)})).To(Equal(golden))
		var node corev1.Node
		golden.WriteTo(&node)
		Expect(node.Annotations).To(HaveKeyWithValue(borrowedKey, MatchJSON(borrowedV1)))
	})

	It("is nothing if damaged, or without a Node", func() {
		Expect(stored.BorrowedOf(&corev1.Node{ObjectMeta: annotated(borrowedKey, `{"excluded":true,"until":1}`)})).To(BeZero())
		Expect(stored.BorrowedOf(nil)).To(BeZero())
	})
})

var _ = Describe("A Cluster's failures", func() {
	const group = "MachineDeployment/md"
	golden := stored.Failure{Machine: "md-1", StartedAt: minute(1), At: minute(2)}
	var cluster *clusterv1.Cluster
	BeforeEach(func() { cluster = &clusterv1.Cluster{ObjectMeta: annotated(failuresKey, failuresV1)} })

	It("are read in their first format, and written in it over a damaged value", func() {
		Expect(stored.FailuresOf(cluster)).To(Equal(stored.Failures{group: {golden}}))
		cluster.Annotations[failuresKey] = "none"
		Expect(stored.FailuresOf(cluster)).Error().To(MatchError(ContainSubstring(failuresKey)))
		stored.AddFailure(cluster, group, golden)
		Expect(cluster.Annotations).To(HaveKeyWithValue(failuresKey, MatchJSON(failuresV1)))
	})

	It("count each attempt once", func() {
		stored.AddFailure(cluster, group, stored.Failure{Machine: "md-1", StartedAt: minute(1), At: minute(9)})
		Expect(cluster.Annotations).To(HaveKeyWithValue(failuresKey, failuresV1))
		stored.AddFailure(cluster, group, stored.Failure{Machine: "md-1", StartedAt: minute(3)})
		stored.AddFailure(cluster, group, stored.Failure{Machine: "md-2", StartedAt: minute(3)})
		Expect(stored.FailuresOf(cluster)).To(HaveKeyWithValue(group, HaveLen(3)))
	})

	It("keep the latest, as many as maxFailures can be", func() {
		for i := range 50 {
			stored.AddFailure(cluster, group, stored.Failure{Machine: strconv.Itoa(i)})
		}
		Expect(stored.FailuresOf(cluster)).To(HaveKeyWithValue(group, And(HaveLen(50), Not(ContainElement(golden)))))
	})

	It("are cleared group by group, and then leave nothing", func() {
		stored.AddFailure(cluster, "Other", golden)
		stored.ClearFailures(cluster, "Other")
		Expect(cluster.Annotations).To(HaveKeyWithValue(failuresKey, MatchJSON(failuresV1)))
		stored.ClearFailures(cluster, group)
		Expect(cluster.Annotations).To(BeEmpty())
	})
})

var _ = Describe("A Job's hook", func() {
	It("is read and written in its first format", func() {
		golden := stored.HookJob{Reboot: "request", Hook: "cleanup hook noout of RebootPolicy ceph", Stage: "cleanup", Order: 1, IgnoreFailure: true}
		Expect(stored.HookJobOf(new(annotated(hookJobKey, hookJobV1)))).To(Equal(golden))
		var job metav1.ObjectMeta
		golden.WriteTo(&job)
		Expect(job.Annotations).To(HaveKeyWithValue(hookJobKey, MatchJSON(hookJobV1)))
	})

	It("is empty if damaged", func() {
		Expect(stored.HookJobOf(new(annotated(hookJobKey, `{"stage":"cleanup","order":"first"}`)))).To(BeZero())
	})
})
