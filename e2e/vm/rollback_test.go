package vm_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
)

const (
	// checkSeconds is waited out by each roll-back, and is enough for a sound kubelet under emulation.
	checkSeconds int32 = 60

	rolledBack = "The host rolled the change back"

	// killHelper prints the processes that it kills. The timer's copy of the helper is in no pod.
	killHelper = `for p in /proc/[0-9]*; do { read -r name <$p/comm && read -r group <$p/cgroup; } 2>/dev/null || continue; ` +
		`case $name$group in host-helper*kubepods*) kill -KILL ${p#/proc/}; echo $p;; esac; done`
)

func rollBackSpecs(w *world) {
	var (
		profile   *rebootv1.HostProfile
		queued    clusterv1.Machine
		itsPods   *podLog
		files     []string
		bootCount int
	)

	BeforeAll(func(ctx SpecContext) {
		Expect(w.cluster.AddWorkers(ctx, lab.Workers{Name: "simulated", Replicas: 1})).To(Succeed())
		Expect(w.cluster.WaitSettled(ctx)).To(Succeed())
		Expect(w.cluster.WorkerMachines(ctx, "simulated")).To(ContainElement(Not(BeZero()), &queued))
		itsPods = watchPods(ctx, w.cluster.Workload.Client, queued.Status.NodeRef.Name)
		files, bootCount = w.hostFiles(ctx), len(w.boots())
	})

	// breakKubelet lets the guest go first, and returns once its kubelet has failed and the other Machine waits.
	breakKubelet := func(ctx context.Context, ask func()) {
		GinkgoHelper()
		w.edit(ctx, &queued, func() {
			metav1.SetMetaDataAnnotation(&queued.ObjectMeta, rebootv1.HoldAnnotation, "the guest goes first")
		})
		mark := len(w.console())
		ask()
		w.awaitConsole(ctx, mark, "kubelet.service: Failed with result")
		say("The kubelet does not start")
		w.edit(ctx, &queued, func() { delete(queued.Annotations, rebootv1.HoldAnnotation) })
		w.eventually(ctx, func(g Gomega) {
			g.Expect(w.expectProfiles(ctx, queued, rebootv1.UpdatePendingReason)).NotTo(ContainSubstring("the guest goes first"))
		})
		Expect(w.changesSince(ctx, files)).To(ContainElement(HaveSuffix("/etc/kubernetes/kubelet.yaml")))
		Expect(w.unit(ctx, layout.GuardTimer, "ActiveState")).To(Equal("active"))
	}

	expectStopped := func(ctx context.Context) {
		GinkgoHelper()
		Expect(w.expectProfiles(ctx, w.machine(ctx, Default), rebootv1.UpdateFailedReason)).To(ContainSubstring(rolledBack))
		w.expectProfiles(ctx, queued, rebootv1.RevisionStoppedReason)
		w.awaitKubelet(ctx)
		w.expectNoPodOrSecret(ctx)
		Expect(w.changesSince(ctx, files)).To(BeEmpty())
		Expect(w.boots()).To(HaveLen(bootCount))
		Expect(itsPods.all()).To(BeEmpty())
	}

	It("is rolled back by the helper, and the Machine queued behind gets no pod", func(ctx SpecContext) {
		w.expectRecord(ctx, rebootv1.PhaseCancelled, func() {
			breakKubelet(ctx, func() {
				profile = w.createProfile(ctx, "gates", rebootv1.HostProfileSpec{
					MachineSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
						{Key: clusterv1.MachineDeploymentNameLabel, Operator: metav1.LabelSelectorOpExists},
					}},
					Kubelet:      &rebootv1.HostKubelet{Config: &apiextensionsv1.JSON{Raw: []byte(`{"featureGates": {"NoSuchGate": true}}`)}},
					Files:        []rebootv1.HostFile{{Path: banner, Content: new("Gated\n")}},
					CheckSeconds: new(checkSeconds),
				})
			})
		})
		expectStopped(ctx)
	})

	It("is rolled back by the timer when the helper is killed and the manager stopped", func(ctx SpecContext) {
		w.expectRecord(ctx, rebootv1.PhaseCancelled, func() {
			breakKubelet(ctx, func() { w.retry(ctx, profile) })
			w.lab.Manager.Stop()
			Expect(strings.Fields(w.sh(ctx, killHelper))).To(HaveLen(1))
			say("The manager is stopped, and the helper killed")

			w.awaitDisarmed(ctx)
			Expect(w.sh(ctx, "journalctl --boot --unit="+layout.GuardService)).To(ContainSubstring("RolledBack"))
			Expect(w.changesSince(ctx, files)).To(BeEmpty())
			w.awaitKubelet(ctx)
			Expect(w.lab.Manager.Start(ctx)).To(Succeed())
		})
		expectStopped(ctx)
		w.deleteProfile(ctx, profile)
		Expect(itsPods.all()).To(BeEmpty())
	})
}

func bootSpecs(w *world) {
	const swappiness = "cat /proc/sys/vm/swappiness"
	var profile *rebootv1.HostProfile

	It("has a sysctl after one boot, and keeps it although the manager and the API server are away", func(ctx SpecContext) {
		Expect(w.sh(ctx, swappiness)).To(Equal("60"))
		w.expectOneReboot(ctx, func() {
			w.bootAlone(ctx, func() {
				profile = w.createProfile(ctx, "sysctl", rebootv1.HostProfileSpec{Files: []rebootv1.HostFile{
					{Path: "/etc/sysctl.d/90-swap.conf", Content: new("vm.swappiness = 17\n"), Action: rebootv1.HostReboot},
				}})
			}, w.cluster.StopAPIServer)
			w.awaitDisarmed(ctx)
			Expect(w.sh(ctx, "cat /etc/sysctl.d/90-swap.conf")).To(Equal("vm.swappiness = 17"))
			Expect(w.cluster.StartAPIServer(ctx)).To(Succeed())
			Expect(w.lab.Manager.Start(ctx)).To(Succeed())
		})
		w.expectProfiles(ctx, w.machine(ctx, Default), rebootv1.UpToDateReason)
		Expect(w.sh(ctx, swappiness)).To(Equal("17"))
		w.sh(ctx, "test ! -e "+sentinel)
	})

	It("rolls back in the new boot if its kubelet then fails, and asks for a reboot but makes none", func(ctx SpecContext) {
		files, args, boots, sound := w.hostFiles(ctx), w.kubeletArgs(ctx), w.boots(), profile.Spec.DeepCopy()
		record := w.expectRecord(ctx, rebootv1.PhaseCancelled, func() {
			w.bootAlone(ctx, func() {
				w.edit(ctx, profile, func() {
					profile.Spec.Files[0].Content, profile.Spec.CheckSeconds = new("vm.swappiness = 23\n"), new(checkSeconds)
					profile.Spec.Kubelet = &rebootv1.HostKubelet{ExtraArgs: map[string]string{"container-runtime-endpoint": "unix:///run/absent.sock"}}
				})
			})
			w.awaitDisarmed(ctx)
			Expect(w.changesSince(ctx, files)).To(BeEmpty())
			Expect(w.kubeletArgs(ctx)).To(Equal(args))
			Expect(w.sh(ctx, swappiness)).To(Equal("23"), "only another boot undoes this")
			w.sh(ctx, "test -e "+sentinel)
			w.awaitKubelet(ctx)
			Expect(w.lab.Manager.Start(ctx)).To(Succeed())
		})
		Expect(w.expectProfiles(ctx, w.machine(ctx, Default), rebootv1.UpdateFailedReason)).To(ContainSubstring(rolledBack))
		Expect(w.node(ctx, Default)).To(And(beReady(), HaveField("Spec.Unschedulable", false)))

		w.edit(ctx, profile, func() { profile.Spec = *sound })
		w.expectProfiles(ctx, w.machine(ctx, Default), rebootv1.UpToDateReason)
		w.expectNoPodOrSecret(ctx)
		Expect(w.records(ctx, Default)).To(HaveEach(HaveField("Status.Phase", BeElementOf(rebootv1.PhaseSucceeded, rebootv1.PhaseCancelled))))
		Expect(w.boots()).To(Equal(append(boots, record.Status.NewBootID)))
	})
}

// bootAlone stops the manager, and whatever else is given, early in the boot that ask leads to. It returns once the
// guest takes commands again.
func (w *world) bootAlone(ctx context.Context, ask func(), stops ...func()) {
	GinkgoHelper()
	boots, mark := len(w.boots()), len(w.console())
	ask()
	w.eventually(ctx, func(g Gomega) { g.Expect(w.boots()).To(HaveLen(boots + 1)) })
	w.lab.Manager.Stop()
	for _, stop := range stops {
		stop()
	}
	say("The guest boots, and the manager is stopped")
	w.awaitConsole(ctx, mark, "Started kubelet.service")
}

func (w *world) awaitConsole(ctx context.Context, from int, text string) {
	GinkgoHelper()
	w.eventually(ctx, func(g Gomega) {
		g.Expect(strings.Index(w.console()[from:], text)).NotTo(Equal(-1), "the console lacks %q", text)
	})
}

// awaitKubelet wants a fresh Lease too, since a Node stays Ready for a while after its kubelet has ended.
func (w *world) awaitKubelet(ctx context.Context) {
	GinkgoHelper()
	var lease coordinationv1.Lease
	renewed := func(g Gomega) time.Time {
		g.Expect(w.cluster.Workload.Client.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: nodeName}, &lease)).To(Succeed())
		return lease.Spec.RenewTime.Time
	}
	last := renewed(Default)
	w.eventually(ctx, func(g Gomega) {
		g.Expect(renewed(g)).To(BeTemporally(">", last))
		g.Expect(w.node(ctx, g)).To(And(beReady(), HaveField("Status.NodeInfo.BootID", w.lastBoot())))
	})
	say("The Node is Ready, and its kubelet renews the Lease")
}
