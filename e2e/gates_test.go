package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

var _ = Describe("A condition gate", func() {
	const recovering, rebuilding, backup = "CephRecovering", "RAIDRebuilding", "BackupRunning"

	It("is closed by any Node of the group, and stops no reboot that has started", func() {
		c := newCluster(withWorkers(2))
		wanted, other := c.w[0], c.w[1]
		unblock := c.blockDrain(wanted)
		c.setNodeCondition(other, recovering, corev1.ConditionTrue, 0)
		c.addPolicy(rebootv1.RebootPolicySpec{Gates: &rebootv1.Gates{
			UnhealthyNodeConditions: []rebootv1.UnhealthyNodeCondition{{Type: recovering, Status: corev1.ConditionTrue}},
		}})

		record := c.request(wanted)
		c.awaitWaiting(record, rebootv1.GateClosedReason, recovering, other)
		c.setNodeCondition(other, recovering, corev1.ConditionFalse, 0)
		c.awaitPhase(record, rebootv1.PhaseDraining)

		c.setNodeCondition(other, recovering, corev1.ConditionTrue, 0)
		unblock()
		c.awaitRebooted(wanted)
	})

	It("closes only once the condition has lasted for its timeout, and yields to an override", func() {
		c := newCluster(withWorkers(2))
		c.setMachineCondition(c.w[1], backup, metav1.ConditionTrue, 0)
		c.addPolicy(rebootv1.RebootPolicySpec{Gates: &rebootv1.Gates{UnhealthyMachineConditions: []rebootv1.UnhealthyMachineCondition{
			{Type: backup, Status: metav1.ConditionTrue, TimeoutSeconds: new(int32(3600))},
		}}})
		c.request(c.w[0])
		c.awaitRebooted(c.w[0])

		c.setMachineCondition(c.w[1], backup, metav1.ConditionTrue, time.Hour)
		Eventually(c.dryRun(c.w[1], immediately)).Should(beRefused(rebootv1.GateClosedReason))
		record := c.request(c.w[1])
		c.awaitWaiting(record, rebootv1.GateClosedReason, backup, c.w[1])

		c.edit(record, func() { record.Spec.Override = []rebootv1.Override{rebootv1.OverrideGates} })
		c.awaitRebooted(c.w...)
	})

	It("looks at other groups only if its scope is the Cluster", Label("slow"), func() {
		c := newCluster(lab.ClusterSpec{Workers: []lab.Workers{{Name: "apps", Replicas: 1}, {Name: "storage", Replicas: 1}}})
		app, storage := c.w[0], c.w[1]
		c.setNodeCondition(storage, rebuilding, corev1.ConditionTrue, time.Hour)
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Gates: &rebootv1.Gates{
			Scope:                   rebootv1.GateScopeCluster,
			UnhealthyNodeConditions: []rebootv1.UnhealthyNodeCondition{{Type: rebuilding, Status: corev1.ConditionTrue, TimeoutSeconds: new(int32(600))}},
		}})

		c.awaitWaiting(c.request(app), rebootv1.GateClosedReason, storage)
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Gates.Scope = "" })
		c.awaitRebooted(app)
	})
})
