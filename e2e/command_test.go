package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

type commandMachines struct {
	Machines []struct {
		Name, State, Verdict, Reason, Message, Until string
		Policies                                     []string
		Forecast                                     struct{ Start string }
	}
}

type commandWhy struct {
	NodesNotRead string
	Checks       []struct {
		Name, Result, Message string
		ByManager             bool
	}
	Settings, Restrictions []struct{ Name, Value, Origin string }
}

// entryNamed matches a list with an element of that name, whose fields have the values that follow each.
func entryNamed(name string, fieldsAndValues ...any) types.GomegaMatcher {
	all := []types.GomegaMatcher{HaveField("Name", name)}
	for i := 0; i < len(fieldsAndValues); i += 2 {
		field, _ := fieldsAndValues[i].(string)
		all = append(all, HaveField(field, fieldsAndValues[i+1]))
	}
	return ContainElement(And(all...))
}

var _ = Describe("The command", func() {
	It("shows what waits and why, foretells it, and holds and releases", func() {
		c := newCluster(lab.ClusterSpec{ControlPlane: 1, Workers: []lab.Workers{{Name: md, Replicas: 3}}})
		late, gated, free := c.w[0], c.w[1], c.w[2]
		window, opens := closedWindow()
		nights := c.policyFor(rebootv1.RebootPolicySpec{Windows: []string{window}, Timeouts: &rebootv1.Timeouts{BootSeconds: new(int32(77))}}, late)
		c.policyFor(rebootv1.RebootPolicySpec{Gates: &rebootv1.Gates{Resources: []rebootv1.ResourceGate{
			{Name: "never", APIVersion: "v1", Kind: "Node", Expression: "false"},
		}}}, gated)

		By("trying requests out")
		Expect(c.command("request", free, "absent")).To(exitWith(1, `no Machine or Node "absent"`, c.Namespace))
		Expect(c.command("request", free, "md/"+md, "--canary", "1")).To(exitWith(1, "--canary is for a group"))
		Expect(c.command("request", late, "--immediately")).To(exitWith(1, "cannot start now", inMessages(opens)))
		Expect(c.command("request", late, "--dry-run=server")).To(And(printAll("dry run"), exitWith(0, "Warning: Machine", "OutsideWindow")))
		drafted := answerOf[rebootv1.RollingReboot](c.command("request", "md", md, "--dry-run=client", "-o", "json", "--reason", "fix", "--method", "kexec",
			"--override", "window,gates", "--until-kernel", "6.2", "-l", "tier!=db", "--canary", "2", "--soak", "1d", "--order", "oldest", "--max-failures", "3", "--no-early-taint"))
		Expect(drafted.Spec.Selector.MatchExpressions).To(ConsistOf(And(HaveField("Key", "tier"), HaveField("Operator", BeEquivalentTo("NotIn")))))
		Expect(drafted.Spec).To(Equal(rebootv1.RollingRebootSpec{
			Target: rebootv1.RollingTarget{Kind: "MachineDeployment", Name: md}, Selector: drafted.Spec.Selector, Reason: "fix", UntilKernel: "6.2",
			Method: &rebootv1.MethodChoice{Type: rebootv1.MethodKexec}, Override: []rebootv1.Override{rebootv1.OverrideWindow, rebootv1.OverrideGates},
			Canary: &rebootv1.Canary{Count: 2, SoakSeconds: 86400}, Order: rebootv1.OrderOldest, MaxFailures: new(int32(3)), EarlyTaint: new(false),
		}))
		Expect(c.command("request", "cluster/"+c.Name, "--replace", "--dry-run=server", "-o", "yaml")).To(printAll("kind: RollingReboot", "action: Replace"))
		Expect(c.command("request", "controlplane/"+c.Name, "--replace")).To(exitWith(1, "spec.action"))
		Expect(c.records()).To(BeEmpty())

		By("asking, and reading the status")
		Expect(c.command("request", "node/"+late, gated, "--reason", "a\x1b[2Jb")).To(printAll("created for Machine "+late, "created for Machine "+gated))
		c.awaitWaiting(c.recordOf(late), rebootv1.OutsideWindowReason)
		Eventually(c.live(c.machine(late))).Should(waitAs(rebootv1.OutsideWindowReason))
		Eventually(c.live(c.machine(gated))).Should(waitAs(rebootv1.GateClosedReason, "never"))
		Expect(answerOf[commandMachines](c.command("status", "-o", "json")).Machines).To(And(
			entryNamed(late, "State", "Waiting", "Reason", "OutsideWindow", "Until", inMessages(opens), "Policies", ConsistOf(nights.Name)),
			entryNamed(gated, "Reason", "GateClosed"), entryNamed(free, "State", "Unchecked", "Policies", BeEmpty())))
		Expect(c.command("status")).To(And(printAll("OutsideWindow", "GateClosed"), HaveField("Stdout", MatchRegexp("No policy covers .*"+free))))
		Expect(answerOf[commandMachines](c.command("status", "controlplane/"+c.Name, "-o", "json")).Machines).To(ConsistOf(HaveField("Name", c.cp[0])))

		By("planning, where only the manager sees the gate")
		Expect(answerOf[commandMachines](c.command("plan", "-o", "json")).Machines).To(And(
			entryNamed(late, "Verdict", "Wait", "Forecast.Start", inMessages(opens)),
			entryNamed(gated, "Verdict", "Wait", "Reason", "GateClosed", "Forecast.Start", ""), entryNamed(free, "Verdict", "None")))
		Expect(answerOf[commandMachines](c.command("plan", "--if-requested", free, "-o", "json")).Machines).To(entryNamed(free, "Verdict", "Start"))
		Expect(c.command("plan", "--if-requested", "cluster/"+c.Name, "-o", "wide")).To(printAll("WINDOW", "ControlPlaneUnsafe", "not checked: resources gate never"))

		By("asking why")
		c.annotate(c.node(late), rebootv1.HoldAnnotation, "a disk\x1b[2J")
		why := answerOf[commandWhy](c.command("why", late, "-o", "json", "--workload-timeout", "1m"))
		Expect(why.Checks).To(And(entryNamed("window", "Result", "Fail"), entryNamed("hold", "Result", "Fail", "ByManager", false),
			entryNamed("freeze", "Result", "Pass"), entryNamed("limits of the fleet", "Result", "NotChecked")))
		Expect(why.Settings).To(And(entryNamed("timeouts.bootSeconds", "Value", "77", "Origin", "RebootPolicy "+nights.Name), entryNamed("method.type", "Origin", "default")))
		Expect(why.Restrictions).To(entryNamed("windows", "Value", ContainSubstring(window)))
		Expect(answerOf[commandWhy](c.command("why", gated, "-o", "json")).Checks).To(entryNamed("gates", "Result", "Fail", "ByManager", true))
		Expect(c.command("why", late)).To(printAll("The manager says:", "RESTRICTION", "SETTING"))

		By("going by the manager's word for a user who may not read the Nodes")
		Expect(c.command("status", "--as", "viewer")).To(exitWith(1, "forbidden", "ask an administrator"))
		c.grant("viewer", c.Namespace, []string{"get", "list"}, "clusters", "labcontrolplanes", "machinedeployments", "machines", "rebootpolicies", "machinereboots", "rollingreboots")
		Eventually(func() commandRun { return c.command("status", "--as", "viewer") }).Should(printAll("Held"))
		why = answerOf[commandWhy](c.command("why", late, "--as", "viewer", "-o", "json"))
		Expect(why.NodesNotRead).To(ContainSubstring("may not read the Secret"))
		Expect(why.Checks).To(And(entryNamed("hold", "Result", "Fail", "ByManager", true), entryNamed("budget", "Result", "NotChecked")))

		By("holding and releasing")
		Expect(c.command("hold", "md/"+md, "controlplane/"+c.Name, "cluster/"+c.Name, "--reason", "audit")).To(printAll("held: audit"))
		Expect(c.controlPlane()).To(haveAnnotation(rebootv1.HoldAnnotation, "audit"))
		Eventually(c.live(c.machine(gated))).Should(waitAs(rebootv1.HeldReason, "audit"))
		Expect(c.command("hold", "md/"+md, "--reason", "other")).To(exitWith(1, `"audit"`, "--overwrite"))
		Expect(c.command("release", "md/"+md, "--workload-timeout", "1m")).To(And(
			printAll("released", "on Cluster "+c.Name+": audit", "on Node "+late+": a disk"), HaveField("Stdout", Not(ContainSubstring("ControlPlane")))))
		Expect(c.deployment(md).Annotations).NotTo(HaveKey(rebootv1.HoldAnnotation))

		By("completing names") // On a busy machine it gives up rather than keep the shell waiting.
		Eventually(fleetCommand).WithArguments("__complete", "why", "-n", c.Namespace, "").Should(printAll(c.w...))
		Eventually(fleetCommand).WithArguments("__complete", "request", "-n", c.Namespace, "md/").Should(printAll("md/" + md + "\n"))
		Eventually(fleetCommand).WithArguments("__complete", "status", "-n", "lab").Should(printAll(c.Namespace))

		By("cancelling all of a Machine's requests")
		c.request(late)
		Expect(c.command("cancel", late)).To(printAll("will not reboot Machine " + late))
		Expect(c.command("wait", "machinereboots", "--all", "--timeout", "1s")).To(exitWith(4, "unfinished"))
		Expect(c.command("cancel", "--all")).To(printAll(gated))
		Eventually(c.records).Should(And(HaveLen(3), HaveEach(beIn(rebootv1.PhaseCancelled))))
		Expect(c.reboots()).To(BeEmpty())

		By("leaving alone a workload kubeconfig that names a program")
		c.editKubeconfig(func(config *clientcmdapi.Config) {
			config.AuthInfos["unused"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{Command: "true"}}
		})
		Expect(c.command("why", free)).To(printAll("it would run a program"))
	})
})
