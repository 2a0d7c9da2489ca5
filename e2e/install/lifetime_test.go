package install_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/repository"
)

// The management cluster has no kubelet, so the specs stop and start the manager where clusterctl has its pods come or go.
var _ = Describe("The add-on under clusterctl", Ordered, ContinueOnFailure, func() {
	var (
		s      *site
		judge  *checker.Checker
		policy *rebootv1.RebootPolicy
	)
	boots := func(machine string) int { return len(s.Node(machine).Events(simnode.Signalled)) }

	BeforeAll(func() { s = newSite() })
	AfterEach(func() {
		if s != nil && CurrentSpecReport().Failed() {
			s.lab.KeepLogs()
		}
	})
	AfterAll(func() {
		if judge != nil {
			judge.Stop()
		}
	})

	It("is installed by init, and reboots a Machine at the word of the release's command", func() {
		s.clusterctl("init", "--addon", "reboot")
		Expect(s.installed()).To(ContainElements("Provider", "Deployment", "PodDisruptionBudget", "Certificate", "ClusterRole"))
		Expect(s.lab.AdoptAddon(ctx)).To(Succeed())
		judge = must(checker.Start(ctx, checker.Options{
			Management: s.lab.Management.Config, Workload: s.Workload.Config, Namespace: s.Namespace, Cluster: s.Name,
		}))
		s.OnSignal(func(e simnode.Event) { judge.Signalled(e.Node, e.BootID) })
		policy = &rebootv1.RebootPolicy{ObjectMeta: s.named("workers"), Spec: rebootv1.RebootPolicySpec{MaxUnavailable: new(intstr.FromInt32(1))}}
		Expect(s.management.Create(ctx, policy)).To(Succeed())

		Expect(s.clusterctl("reboot", "version")).To(HavePrefix("clusterctl-reboot v0.1.0 "))
		must(s.reboot("request", s.machines[0], "--wait", "--timeout", "2m"))
		Expect(boots(s.machines[0])).To(Equal(1))
	})

	It("lets a viewer look, an operator ask and hold, and only an admin override or write policies", func() {
		s.tryRoles(policy)
	})

	It("shows a reboot in describe, and finishes it once across an upgrade", func() {
		var before rebootv1.MachineRebootList
		Expect(s.management.List(ctx, &before)).To(Succeed())
		running, boot := s.takeDown("across-the-upgrade", s.machines[1])
		Eventually(func() (string, error) {
			return s.ctl.Run(ctx, s.lab, "describe", "cluster", s.Name, "-n", s.Namespace, "--show-conditions", "all", "--grouping=false")
		}).Should(And(MatchRegexp(`InService +False +Rebooting`), MatchRegexp(`BootUpToDate +False +RebootRequired`)))

		newer := must(s.ctl.AddRelease(ctx, repository.Release{Version: "v0.1.1"}))
		Expect(s.clusterctl("upgrade", "plan")).To(MatchRegexp(`addon-reboot .* v0\.1\.0 +v0\.1\.1`))
		s.lab.Manager.Stop()
		s.clusterctl("upgrade", "apply", "--addon", "reboot:v0.1.1", "--wait-providers=false")
		Expect(managerOf(must(manifests.Installed(ctx, s.management, repository.ProviderLabel)).Deployment).Image).To(Equal(newer.Image))
		boot()
		Expect(s.lab.AdoptAddon(ctx)).To(Succeed())

		Eventually(s.phase(running)).Should(Equal(rebootv1.PhaseSucceeded))
		Expect(judge.Finish(ctx)).To(BeEmpty())
		Expect([]int{boots(s.machines[0]), boots(s.machines[1])}).To(HaveEach(1))
		Expect(s.management.Get(ctx, client.ObjectKeyFromObject(policy), &rebootv1.RebootPolicy{})).To(Succeed())
		Expect(before.Items).NotTo(BeEmpty())
		for _, record := range before.Items {
			Expect(s.phase(record.DeepCopy())()).To(Equal(record.Phase()))
		}
	})

	It("is removed by delete in mid-reboot, and cleanup gives back the Machine that was under way", func() {
		down, idle := s.machines[0], s.machines[1]
		_, boot := s.takeDown("across-the-delete", down)
		Expect(s.ctl.Run(ctx, s.lab, "delete", "--addon", "reboot", "--include-crd")).Error().To(MatchError(ContainSubstring("found existing objects")))
		s.clusterctl("delete", "--addon", "reboot")
		s.lab.Manager.Kill()
		Eventually(s.installed).Should(ConsistOf("CustomResourceDefinition", "Namespace"))
		Expect(s.marks(idle)).To(BeEmpty())
		Expect(s.marks(down)).To(ContainElements("cordon", "shield", "gate "+rebootv1.InServiceCondition))

		boot()
		Eventually(func() (string, error) { return s.reboot("cleanup", "--yes") }).Should(ContainSubstring(down))
		Expect(s.marks(down)).To(BeEmpty())
		Expect(s.WaitSettled(ctx)).To(Succeed())
		Expect(boots(down)).To(Equal(2))
	})

	It("leaves nothing in the way of scaling, or of deleting Machines and its own objects", func() {
		Expect(s.Scale(ctx, md, 1)).To(Succeed())
		for _, name := range s.machines {
			Expect(client.IgnoreNotFound(s.management.Delete(ctx, &clusterv1.Machine{ObjectMeta: s.named(name)}))).To(Succeed())
		}
		Eventually(s.Machines).WithArguments(ctx).Should(ConsistOf(HaveField("Name", Not(BeElementOf(s.machines)))))
		Expect(s.WaitSettled(ctx)).To(Succeed())
		output, err := s.kubectl("delete", "rollingreboots,machinereboots,rebootpolicies", "--all", "--timeout=1m")
		Expect(err).NotTo(HaveOccurred(), output)
	})

	It("can be installed again, and removed with its kinds and its namespace", Label("slow"), func() {
		s.clusterctl("init", "--addon", "reboot")
		Expect(s.lab.AdoptAddon(ctx)).To(Succeed())
		s.clusterctl("delete", "--addon", "reboot", "--include-crd", "--include-namespace")
		s.lab.Manager.Kill()
		Eventually(s.installed).Should(BeEmpty())
		Expect(s.management.Get(ctx, client.ObjectKey{Name: namespace}, &corev1.Namespace{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		Expect(s.Scale(ctx, md, 0)).To(Succeed())
		Eventually(s.Machines).WithArguments(ctx).Should(BeEmpty())
		Expect(s.lab.Err()).To(Succeed())
	})
})
