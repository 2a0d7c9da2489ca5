package main_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const workers = "w1 w2 w3 w4 w5 w6"

var (
	oneStarts = summary{"Start": "w1", "BudgetExhausted": "w2 w3 w4 w5 w6"}
	twoStart  = summary{"Start": "w1 w2", "BudgetExhausted": "w3 w4 w5 w6"}
)

var _ = Describe("The verdicts of plan", func() {
	var f *fleet
	BeforeEach(func() { f = newFleet("shop", "prod") })

	judge := func(change func(), want summary) {
		change()
		verdicts := plan(f.String())
		Expect(verdicts).To(HaveLen(len(f.machines)))
		Expect(summarize(verdicts)).To(Equal(want), "%+v", verdicts)
		for _, v := range verdicts {
			if v.Verdict == "Wait" {
				Expect(v.Message).NotTo(BeEmpty())
			}
		}
	}
	// rolling judges the fleet once md-0 is asked to reboot.
	rolling := func(change func(), want summary) {
		request(f.deployment)
		judge(change, want)
	}
	withPolicy := func(specs ...string) func() {
		return func() {
			for _, spec := range specs {
				f.policy(spec)
			}
		}
	}
	onDeployment := func(key, value string) func() {
		return func() { f.deployment.Annotations[key] = value }
	}

	DescribeTable("follow the requests", judge,
		Entry("none", withPolicy("maxUnavailable: 3"), summary{}),
		Entry("on a Machine", func() { request(f.machines["w4"]) }, summary{"Start": "w4"}),
		Entry("for later", onDeployment(rebootv1.RequestedAtAnnotation, "2027-03-26T00:00:01Z"), summary{}),
		Entry("for this instant", onDeployment(rebootv1.RequestedAtAnnotation, "2027-03-26T01:00:00+01:00"), oneStarts),
		Entry("from before the Nodes joined", onDeployment(rebootv1.RequestedAtAnnotation, "2026-01-01T00:00:00Z"), summary{}),
		Entry("but not for a Node that has joined since", func() {
			request(f.machines["w1"], f.machines["w2"])
			f.nodes["w1"].CreationTimestamp = ago(time.Minute)
		}, summary{"Start": "w2"}),
		Entry("by a Machine's age if there are no Nodes", func() {
			request(f.machines["w1"], f.machines["w2"])
			f.nodes, f.machines["w1"].CreationTimestamp = nil, ago(time.Minute)
		}, summary{"Start": "w2"}),
		Entry("the longest wait first", func() {
			f.reboot("w1", "")
			f.reboot("w5", rebootv1.PhasePending).CreationTimestamp = ago(2 * time.Hour)
		}, summary{"Start": "w5", "BudgetExhausted": "w1"}),
		Entry("but not those finished, cancelled or for a past boot", func() {
			f.reboot("w1", rebootv1.PhaseSucceeded)
			f.reboot("w2", rebootv1.PhasePending).Spec.Cancel = true
			f.reboot("w3", rebootv1.PhasePending).Spec.BootID = "boot-0"
		}, summary{}),
	)

	DescribeTable("keep the budget", rolling,
		Entry("1 by default", func() {}, oneStarts),
		Entry("the rollout's own", func() {
			f.deployment.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(2))
		}, twoStart),
		Entry("1 where the rollout's is 0", func() {
			f.deployment.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(0))
		}, oneStarts),
		Entry("a percentage, rounded down", withPolicy("maxUnavailable: 49%"), twoStart),
		Entry("a percentage, at least 1", withPolicy("maxUnavailable: 1%"), oneStarts),
		Entry("0%", withPolicy("maxUnavailable: 0%"), summary{"BudgetExhausted": workers}),
		Entry("the smallest, whatever the priority", withPolicy("maxUnavailable: 4, priority: 9", "maxUnavailable: 2"), twoStart),
		Entry("an annotation", onDeployment(rebootv1.MaxUnavailableAnnotation, "2"), twoStart),
		Entry("not its copy on a Machine", func() { f.machines["w1"].Annotations[rebootv1.MaxUnavailableAnnotation] = "0" }, oneStarts),
		Entry("one that cannot be read", onDeployment(rebootv1.MaxUnavailableAnnotation, "lots"), summary{"InvalidPolicy": workers}),
		Entry("a sick Machine counts, but may go itself", func() { f.sicken("w3") },
			summary{"Start": "w3", "BudgetExhausted": "w1 w2 w4 w5 w6"}),
		Entry("a cordoned Node counts", func() { f.nodes["w6"].Spec.Unschedulable = true },
			summary{"Start": "w6", "BudgetExhausted": "w1 w2 w3 w4 w5"}),
		Entry("a reboot under way counts", func() { f.policy("maxUnavailable: 2"); f.reboot("w3", rebootv1.PhaseDraining) },
			summary{"Rebooting": "w3", "Start": "w1", "BudgetExhausted": "w2 w4 w5 w6"}),
		Entry("a failed one keeps its slot", func() { f.reboot("w1", rebootv1.PhaseFailed) },
			summary{"Rebooting": "w1", "BudgetExhausted": "w2 w3 w4 w5 w6"}),
		Entry("a grant counts without its record", func() { f.machines["w1"].Labels[rebootv1.InProgressLabel] = "true" },
			summary{"Rebooting": "w1", "BudgetExhausted": "w2 w3 w4 w5 w6"}),
	)

	It("treat a MachinePool as a group, and let one group go at a time", func() {
		pool := &clusterv1.MachinePool{TypeMeta: coreType("MachinePool"), ObjectMeta: f.meta("pool")}
		pool.Annotations[rebootv1.MaxUnavailableAnnotation] = "2"
		f.extras = append(f.extras, pool)
		for _, name := range []string{"p1", "p2", "p3"} {
			f.addMachine(name, clusterv1.MachinePoolNameLabel, "pool")
		}
		judge(func() { request(pool, f.machines["w1"]) }, summary{"Start": "p1 p2", "BudgetExhausted": "p3 w1"})
	})

	DescribeTable("keep pauses, holds, freezes and windows", rolling,
		Entry("a paused policy, before all else", withPolicy("paused: true, windows: [Sun]"), summary{"Paused": workers}),
		Entry("a paused Cluster", func() { f.cluster.Spec.Paused = new(true) }, summary{"Paused": workers}),
		Entry("a hold with no text", onDeployment(rebootv1.HoldAnnotation, ""), summary{"Held": workers}),
		Entry("a hold on the Cluster", func() { f.cluster.Annotations[rebootv1.HoldAnnotation] = "audit" }, summary{"Held": workers}),
		Entry("a held Node, passed over", func() { f.nodes["w1"].Annotations[rebootv1.HoldAnnotation] = "backup" },
			summary{"Held": "w1", "Start": "w2", "BudgetExhausted": "w3 w4 w5 w6"}),
		Entry("an open window", withPolicy("windows: [Thu 22:00-04:00 Europe/Berlin]"), oneStarts),
		Entry("a window that has just closed", withPolicy("windows: [Thu]"), summary{"OutsideWindow": workers}),
		Entry("a window annotation", onDeployment(rebootv1.WindowAnnotation, "Sat; Sun"), summary{"OutsideWindow": workers}),
		Entry("the overlap of windows", withPolicy("windows: [Fri]", "windows: [Sat]"), summary{"OutsideWindow": workers}),
		Entry("a window that cannot be read", withPolicy("windows: [Fri CET]"), summary{"InvalidPolicy": workers}),
		Entry("an empty list of windows", withPolicy("windows: []"), summary{"InvalidPolicy": workers}),
		Entry("a freeze, before the window", withPolicy(`windows: [Sun], freezes: [{from: "2027-03-26T00:00:00Z", until: "2027-04-01T00:00:00Z"}]`),
			summary{"Frozen": workers}),
		Entry("not a freeze that has just ended", withPolicy(`freezes: [{from: "2027-03-01T00:00:00Z", until: "2027-03-26T00:00:00Z"}]`), oneStarts),
		Entry("not a policy for other Clusters", withPolicy("paused: true, clusterSelector: {matchLabels: {env: test}}"), oneStarts),
		Entry("not a policy for other Machines", withPolicy("paused: true, machineSelector: {matchLabels: {gpu: a100}}"), oneStarts),
		Entry("not a policy in another namespace", func() { f.policy("paused: true").Namespace = "bank" }, oneStarts),
	)

	const (
		ceph   = `unhealthyNodeConditions: [{type: CephRecovering, status: "True"}]`
		backup = `gates: {unhealthyMachineConditions: [{type: Backup, status: "True", timeoutSeconds: 60}]}`
	)
	DescribeTable("keep gates", rolling,
		Entry("a match in the group", func() { f.policy("gates: {" + ceph + "}"); f.nodeCondition("w6", "CephRecovering", "True", 0) },
			summary{"GateClosed": workers}),
		Entry("not another status", func() { f.policy("gates: {" + ceph + "}"); f.nodeCondition("w6", "CephRecovering", "False", 0) }, oneStarts),
		Entry("not one outside it", func() { f.policy("gates: {" + ceph + "}"); f.nodeCondition("cp1", "CephRecovering", "True", 0) }, oneStarts),
		Entry("unless the scope is Cluster", func() {
			f.policy("gates: {scope: Cluster, " + ceph + "}")
			f.nodeCondition("cp1", "CephRecovering", "True", 0)
		}, summary{"GateClosed": workers}),
		Entry("a match past its timeout", func() { f.policy(backup); f.machineCondition("w2", "Backup", "True", 61*time.Second) },
			summary{"GateClosed": workers}),
		Entry("not one within it", func() { f.policy(backup); f.machineCondition("w2", "Backup", "True", 59*time.Second) }, oneStarts),
	)

	DescribeTable("wait for Cluster API", rolling,
		Entry("scaling up", func() { f.deployment.Spec.Replicas = new(int32(7)) }, summary{"RolloutInProgress": workers}),
		Entry("scaling down", func() { f.deployment.Spec.Replicas = new(int32(5)) }, summary{"RolloutInProgress": workers}),
		Entry("rolling out", func() {
			for _, name := range []string{"w1", "w2", "w3", "w4", "w5", "w6"} {
				f.machineCondition(name, "UpToDate", "False", time.Minute)
			}
			f.addMachine("w7", clusterv1.MachineDeploymentNameLabel, "md-0")
			f.nodes["w7"].CreationTimestamp = ago(time.Minute)
		}, summary{"RolloutInProgress": workers}),
	)

	DescribeTable("pass over a node that cannot be rebooted", judge,
		Entry("Windows", func() {
			f.reboot("w1", "")
			f.nodes["w1"].Status.NodeInfo.OperatingSystem = "windows"
		}, summary{"MethodUnavailable": "w1"}),
		Entry("one that has not joined", func() {
			f.reboot("w1", "").Spec.BootID = ""
			f.machines["w1"].Status = clusterv1.MachineStatus{}
			delete(f.nodes, "w1")
		}, summary{"MachineNotReady": "w1"}),
	)

	DescribeTable("protect the control plane", judge,
		Entry("one at a time, whatever the budget", func() { request(f.controlPlane); f.policy("maxUnavailable: 3") },
			summary{"Start": "cp1", "ControlPlaneUnsafe": "cp2 cp3"}),
		Entry("a hold on its object", func() { request(f.machines["cp2"]); f.controlPlane.Annotations[rebootv1.HoldAnnotation] = "x" },
			summary{"Held": "cp2"}),
		Entry("only while the others are healthy", func() { request(f.controlPlane); f.sicken("cp2") },
			summary{"Start": "cp2", "ControlPlaneUnsafe": "cp1 cp3"}),
		Entry("only while quorum holds", func() {
			request(f.controlPlane)
			f.remove("cp3")
			f.cluster.Status.ControlPlane.DesiredReplicas = new(int32(2))
		}, summary{"ControlPlaneUnsafe": "cp1 cp2"}),
		Entry("whatever is overridden", func() { f.sicken("cp2"); f.reboot("cp1", "", rebootv1.OverrideBudget, rebootv1.OverrideGates) },
			summary{"ControlPlaneUnsafe": "cp1"}),
		Entry("no worker beside it", func() { f.reboot("cp1", rebootv1.PhaseRebooting); f.reboot("w1", "") },
			summary{"Rebooting": "cp1", "BudgetExhausted": "w1"}),
		Entry("no new worker while it waits for workers", func() {
			f.policy("maxUnavailable: 3")
			f.reboot("w1", rebootv1.PhaseDraining)
			request(f.controlPlane, f.machines["w2"])
		}, summary{"Rebooting": "w1", "BudgetExhausted": "cp1 cp2 cp3 w2"}),
		Entry("a failed worker does not hold it up", func() { f.reboot("w1", rebootv1.PhaseFailed); f.reboot("cp1", "") },
			summary{"Rebooting": "w1", "Start": "cp1"}),
	)

	DescribeTable("set aside only what is overridden", judge,
		Entry("the window", func() { f.policy("windows: [Sun]"); f.reboot("w1", ""); f.reboot("w2", "", rebootv1.OverrideWindow) },
			summary{"OutsideWindow": "w1", "Start": "w2"}),
		Entry("the budget", func() { f.sicken("w6"); f.reboot("w1", ""); f.reboot("w2", "", rebootv1.OverrideBudget) },
			summary{"BudgetExhausted": "w1", "Start": "w2"}),
		Entry("never a pause", func() { f.policy("paused: true"); f.reboot("w1", "", rebootv1.OverrideWindow, rebootv1.OverrideBudget) },
			summary{"Paused": "w1"}),
	)
})
