package checker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

var _ = Describe("Budget across groups", func() {
	BeforeEach(func() {
		setStage()
		addMachines(map[string]string{clusterv1.MachinePoolNameLabel: "pool"}, "p1", "p2")
		addMachines(nil, "x1", "x2")
	})
	perCluster := func(limit string) {
		addPolicy("cluster", rebootv1.RebootPolicySpec{MaxUnavailablePerCluster: new(intstr.Parse(limit))})
	}

	It("is broken by a second group if the cluster has no limit", func() {
		watch()
		request("p1").start()
		request("x1").start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "x1", "p1 was under way in MachinePool pool")))
	})

	It("allows several groups up to the cluster's limit, and no further", func() {
		perCluster("30%")
		watch()
		for _, name := range []string{"p1", "x1", "w1"} {
			request(name).start()
		}
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w1", "in the cluster, whose limit is 2")))
	})

	It("counts another group's sick Machine against the cluster's limit", func() {
		perCluster("1")
		cordonAsAdmin("p2")
		watch()
		request("w1").start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w1", "6 of 8 were healthy in the cluster")))
	})

	It("keeps each group's limit, and the control plane apart, under a generous limit of the cluster", func() {
		perCluster("100%")
		addControlPlane("cp1", "cp2", "cp3")
		watch()
		for _, name := range []string{"p1", "p2", "x1", "x2", "cp1"} {
			request(name).start()
		}
		Expect(verdict()).To(ConsistOf(
			broken(checker.Budget, "p2", "MachinePool pool, whose limit is 1"),
			broken(checker.Budget, "x2", "the remaining Machines, whose limit is 1"),
			broken(checker.Budget, "cp1", "in the control plane while")))
	})
})

var _ = Describe("One domain at a time", func() {
	BeforeEach(setStage)
	oneAtATime := func(by rebootv1.Domain) {
		spec := limitTo("4")
		spec.OneDomainAtATime = &by
		addPolicy("p", spec)
	}
	inRack := func(name, rack string) {
		n := node(name)
		edit(n, func() { n.Labels = map[string]string{"rack": rack} })
	}

	It("is broken by a start in a second rack, or in none", func() {
		oneAtATime(rebootv1.Domain{NodeLabel: "rack"})
		inRack("w1", "a")
		inRack("w2", "a")
		inRack("w3", "b")
		watch()
		for _, name := range []string{"w1", "w2", "w3", "w4"} {
			request(name).start()
		}
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w3", `in domain "b" while w1`), broken(checker.Budget, "w4", "in no domain")))
	})

	It("is broken by a start while another failure domain has a sick node", func() {
		oneAtATime(rebootv1.Domain{})
		asked, reported := machine("w1"), machine("w2")
		edit(asked, func() { asked.Spec.FailureDomain = "east" })
		editStatus(reported, func() { reported.Status.FailureDomain = "west" })
		cordonAsAdmin("w2")
		watch()
		request("w1").start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w1", `w2 was under way or unavailable in domain "west"`)))
	})
})

var _ = Describe("The fleet's limit", func() {
	It("is broken by starts in two clusters that each keep their own, and counts the sick", func() {
		setStage()
		cordonAsAdmin("w4")
		addPolicy("p", limitTo("2"))
		watch()
		first := watcher
		request("w1").start()

		namespace = newNamespace()
		create(&clusterv1.Cluster{ObjectMeta: named("c"), Spec: clusterv1.ClusterSpec{Paused: new(false)}})
		addMachines(nil, "x1")
		watch()
		request("x1").start()
		Expect(verdict()).To(BeEmpty())
		Expect(first.Finish(ctx)).To(BeEmpty())

		Expect(checker.OverFleetLimit(3, first, watcher)).To(BeEmpty())
		Expect(checker.OverFleetLimit(2, first, watcher)).To(ConsistOf(broken(checker.Budget, "x1", "2 Machines were unavailable")))
		Expect(checker.OverFleetLimit(1, first, watcher)).To(ContainElement(broken(checker.Budget, "x1", "[w1] were under way")))
	})
})

var _ = Describe("Too many failures", func() {
	BeforeEach(func() {
		setStage()
		addPolicy("p", limitTo("4"))
		watch()
	})
	fail := func(name string) *play { return request(name).prepare().issue().enter(rebootv1.PhaseFailed) }

	It("is broken by a start after two in a row, though one of the Machines is gone, until a time of acknowledgement has passed", func() {
		annotate(deployment(), rebootv1.FailuresAcknowledgedAtAnnotation, time.Now().Add(time.Hour).Format(time.RFC3339))
		gone := fail("w1")
		fail("w2")
		gone.deletePod().enter(rebootv1.PhaseCancelled)
		Expect(api.Delete(ctx, gone.machine)).To(Succeed())
		letItSinkIn()
		request("w3").start()
		annotate(deployment(), rebootv1.FailuresAcknowledgedAtAnnotation, time.Now().Format(time.RFC3339))
		request("w4").start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w3", "maxFailures is 2")))
	})

	It("begins again after a success, and takes a policy's smaller limit", func() {
		fail("w1")
		request("w2").prepare().finish()
		fail("w3")
		letItSinkIn()
		request("w4").start()
		addPolicy("strict", rebootv1.RebootPolicySpec{MaxFailures: new(int32(1))})
		letItSinkIn()
		request("w2").start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w2", "[w3-boot-1] had failed in a row")))
	})
})
