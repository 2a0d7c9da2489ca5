package vm_test

import (
	"context"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/vm/guest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
)

const (
	agentUnit    = "agent.service"
	agentProgram = "/usr/local/bin/agent"
	agentToken   = "/etc/agent/token"
	// banner is a file that the guest has already.
	banner = "/etc/issue"

	firstToken, secondToken = "first-3f9c1e7a", "second-b82d604e"
)

// agentProfile has one of each thing that needs no more than a restart.
func agentProfile(image string) rebootv1.HostProfileSpec {
	return rebootv1.HostProfileSpec{
		Kubelet: &rebootv1.HostKubelet{
			Config: &apiextensionsv1.JSON{Raw: []byte(`{"maxPods": 42}`)},
			// The node has a system-reserved of its own, and % means something to systemd.
			ExtraArgs: map[string]string{"system-reserved": "cpu=300m", "eviction-hard": "nodefs.available<2%,memory.available<1%"},
		},
		Files: []rebootv1.HostFile{
			{Path: agentProgram, Mode: "0750", Owner: "root:daemon", ContentFrom: &rebootv1.FileSource{Image: &rebootv1.ImageFile{Reference: image, Path: "/pause"}}},
			{Path: agentToken, Owner: "daemon:adm", ContentFrom: &rebootv1.FileSource{Secret: &rebootv1.KeyReference{Name: "agent", Key: "token"}}},
			{Path: banner, Mode: "0640", Content: new("Managed\n")},
		},
		Units: []rebootv1.HostUnit{{
			Name: agentUnit, Enabled: new(true), RestartOn: []string{agentToken},
			Content: "[Service]\nUser=daemon\nExecStart=" + agentProgram + "\n[Install]\nWantedBy=multi-user.target\n",
		}},
	}
}

func inPlaceSpecs(w *world) {
	var (
		profile     *rebootv1.HostProfile
		secret      *corev1.Secret
		files, args []string
		workload    string
	)

	It("gets kubelet settings, files and a unit with no reboot", func(ctx SpecContext) {
		files, args, workload = w.hostFiles(ctx), w.kubeletArgs(ctx), w.appContainer(ctx)
		Expect(w.capacity(ctx, Default)).To(Equal("110 pods, 1900m"))
		secret = &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.cluster.Namespace, Name: "agent"},
			Data:       map[string][]byte{"token": []byte(firstToken)},
		}
		Expect(w.lab.Management.Client.Create(ctx, secret)).To(Succeed())

		w.expectUpdate(ctx, func() { profile = w.createProfile(ctx, "agent", agentProfile(w.pinPauseImage(ctx))) })
		w.expectProfiles(ctx, w.machine(ctx, Default), rebootv1.UpToDateReason)
		w.eventually(ctx, func(g Gomega) { g.Expect(w.capacity(ctx, g)).To(Equal("42 pods, 1700m")) })
		Expect(w.kubeletArgs(ctx)).To(Equal(append(args, "--eviction-hard=nodefs.available<2%,memory.available<1%", "--system-reserved=cpu=300m")))
		Expect(w.sh(ctx, "stat -c '%a %U:%G' "+agentProgram+" "+agentToken+" "+banner)).To(Equal("750 root:daemon\n600 daemon:adm\n640 root:root"))
		Expect(w.sh(ctx, "cat "+banner+" "+agentToken)).To(Equal("Managed\n" + firstToken))
		Expect(w.unit(ctx, agentUnit, "UnitFileState")).To(Equal("enabled"))
		Expect(w.sh(ctx, "readlink /proc/"+w.unit(ctx, agentUnit, "MainPID")+"/exe")).To(Equal(agentProgram))
	})

	It("restarts only that unit when the Secret changes", Label("slow"), func(ctx SpecContext) {
		agent, kubelet := w.unit(ctx, agentUnit, "InvocationID"), w.unit(ctx, "kubelet", "InvocationID")
		w.expectUpdate(ctx, func() { w.edit(ctx, secret, func() { secret.Data["token"] = []byte(secondToken) }) })
		Expect(w.sh(ctx, "cat "+agentToken)).To(Equal(secondToken))
		Expect(w.unit(ctx, agentUnit, "InvocationID")).NotTo(BeElementOf(agent, ""))
		Expect(w.unit(ctx, "kubelet", "InvocationID")).To(Equal(kubelet))
	})

	It("is found to have drifted, and is repaired when a person asks", Label("slow"), func(ctx SpecContext) {
		applied := w.hostFiles(ctx)
		w.sh(ctx, "echo by hand >>"+banner+"; chmod 755 "+agentProgram+"; systemctl disable "+agentUnit)
		w.edit(ctx, profile, func() { profile.Spec.DriftCheckSeconds = new(int32(10)) })
		Expect(w.expectProfiles(ctx, w.machine(ctx, Default), rebootv1.DriftedReason)).To(ContainSubstring(banner))
		Expect(w.hostState(ctx, Default).Drift.Host).To(ConsistOf("file:"+banner, "file:"+agentProgram, "unit:"+agentUnit))
		w.edit(ctx, profile, func() { profile.Spec.DriftCheckSeconds = nil })
		Expect(w.sh(ctx, "cat "+banner)).To(ContainSubstring("by hand"))

		w.expectUpdate(ctx, func() { w.retry(ctx, profile) })
		w.expectProfiles(ctx, w.machine(ctx, Default), rebootv1.UpToDateReason)
		Expect(w.changesSince(ctx, applied)).To(BeEmpty())
	})

	It("is as it was once the profile is deleted", func(ctx SpecContext) {
		w.expectUpdate(ctx, func() { w.deleteProfile(ctx, profile) })
		Expect(w.changesSince(ctx, files)).To(BeEmpty())
		Expect(w.kubeletArgs(ctx)).To(Equal(args))
		w.eventually(ctx, func(g Gomega) { g.Expect(w.capacity(ctx, g)).To(Equal("110 pods, 1900m")) })
		Expect(w.sh(ctx, "systemctl list-units --all --no-legend 'capi-reboot*' "+agentUnit)).To(BeEmpty())
		w.expectNoPodOrSecret(ctx)
		Expect(w.appContainer(ctx)).To(Equal(workload), "the workload ran throughout")

		log, err := os.ReadFile(w.lab.Manager.Log)
		Expect(err).NotTo(HaveOccurred())
		kept := w.sh(ctx, "tar -cO "+layout.StateDir+" 2>/dev/null | tr -cd '[:print:]' | head -c 20000")
		for place, text := range map[string]string{"the manager's log": string(log), "the journal": w.console(), layout.StateDir: kept} {
			Expect(strings.Contains(text, firstToken) || strings.Contains(text, secondToken)).To(BeFalse(), "the Secret is in %s", place)
		}
	})
}

// pinPauseImage has containerd know the image by its digest, as it would after a pull.
func (w *world) pinPauseImage(ctx context.Context) string {
	GinkgoHelper()
	var digest string
	Expect(strings.Fields(w.sh(ctx, "ctr -n k8s.io images list name=="+guest.PauseImage))).To(ContainElement(HavePrefix("sha256:"), &digest))
	name, _, _ := strings.Cut(guest.PauseImage, ":")
	return w.sh(ctx, "ctr -n k8s.io images tag "+guest.PauseImage+" "+name+"@"+digest)
}

// capacity shows maxPods, and the CPU that system-reserved leaves.
func (w *world) capacity(ctx context.Context, g Gomega) string {
	status := w.node(ctx, g).Status
	return status.Capacity.Pods().String() + " pods, " + status.Allocatable.Cpu().String()
}

func (w *world) appContainer(ctx context.Context) (id string) {
	GinkgoHelper()
	w.eventually(ctx, func(g Gomega) {
		var pods corev1.PodList
		g.Expect(w.cluster.Workload.Client.List(ctx, &pods, client.MatchingLabels{"app": "app"})).To(Succeed())
		g.Expect(pods.Items).To(ConsistOf(beReady()))
		id = pods.Items[0].Status.ContainerStatuses[0].ContainerID
	})
	return id
}
