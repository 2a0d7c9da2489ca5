package main_test

import (
	"cmp"
	"context"
	"path"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// No manager runs here, so each record stays as a spec has stored it.
var _ = Describe("On an API server,", Ordered, ContinueOnFailure, func() {
	const namespace = metav1.NamespaceDefault
	var c client.Client
	var kubeconfig string

	BeforeAll(func(ctx SpecContext) {
		server, err := apiserver.Start(ctx, "../../config/crd/bases")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Stop)
		scheme := runtime.NewScheme()
		Expect(rebootv1.AddToScheme(scheme)).To(Succeed())
		c, err = client.New(server.Config, client.Options{Scheme: scheme})
		Expect(err).NotTo(HaveOccurred())
		kubeconfig = filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(kube.WriteKubeconfig(kubeconfig, "management", server.Config)).To(Succeed())
	})

	command := func(args ...string) result { return run("", append(args, "--kubeconfig", kubeconfig)...) }

	// store writes a record as the manager would have, and returns the argument that names it.
	store := func(ctx context.Context, machine string, phase rebootv1.Phase, origin stored.Origin, progress stored.Progress) string {
		GinkgoHelper()
		record := &rebootv1.MachineReboot{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: machine + "-", Labels: map[string]string{rebootv1.PhaseLabel: string(phase)}},
			Spec:       rebootv1.MachineRebootSpec{MachineName: machine, BootID: "boot-1"},
		}
		origin.WriteTo(record)
		progress.WriteTo(record)
		Expect(c.Create(ctx, record)).To(Succeed())
		record.Status = report.Record(record, cmp.Or(progress.Cause, stored.Cause{Reason: string(phase)}))
		Expect(c.Status().Update(ctx, record)).To(Succeed())
		return "machinereboot/" + record.Name
	}
	profile := stored.Origin{Kind: rebootv1.TriggerHostProfile, At: now}
	pass := func(name string) stored.Origin {
		return stored.Origin{Kind: rebootv1.TriggerRollingReboot, At: now, Pass: name}
	}

	DescribeTable("cancel says what becomes of",
		func(ctx SpecContext, phase rebootv1.Phase, origin stored.Origin, attempt stored.Attempt, message string) {
			name := store(ctx, "w1", phase, origin, stored.Progress{Attempt: attempt})
			Expect(command("cancel", name)).To(printed(ContainSubstring(message)))
			record := &rebootv1.MachineReboot{}
			Expect(c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: path.Base(name)}, record)).To(Succeed())
			Expect(record.Spec.Cancel).To(Equal(!phase.Finished()))
		},
		Entry("a profile's change that waits", rebootv1.PhasePending, profile, stored.Attempt{},
			"Machine w1 gets this change only once reboot.cluster.x-k8s.io/retry-at is set on its HostProfile"),
		Entry("one that may be on its way to the host", rebootv1.PhaseDraining, profile, stored.Attempt{Action: rebootv1.HostDrain},
			"cancelled: unless it has reached the host"),
		Entry("one that is made", rebootv1.PhaseVerifying, profile, stored.Attempt{Action: rebootv1.HostRestart},
			"Machine w1 has been updated in place, and keeps the change"),
		Entry("one whose reboot is ordered", rebootv1.PhaseRebooting, profile, stored.Attempt{}, "the reboot of Machine w1 is seen through"),
		Entry("one that has broken the host", rebootv1.PhaseFailed, profile, stored.Attempt{Failure: stored.FailureUpdate}, "Failed: it keeps its slot"),
		Entry("one that has ended", rebootv1.PhaseSucceeded, profile, stored.Attempt{}, "is already Succeeded"),
		Entry("a pass's record", rebootv1.PhasePending, pass("other"), stored.Attempt{}, "RollingReboot other skips Machine w1"),
		Entry("a drain that has failed", rebootv1.PhaseFailed, stored.Origin{}, stored.Attempt{Failure: stored.FailureDrain}, "it will not reboot Machine w1"),
	)

	It("cancel and pause do not say of a pass's failed drain that its reboot is seen through", func(ctx SpecContext) {
		Expect(c.Create(ctx, &rebootv1.RollingReboot{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "fix"},
			Spec:       rebootv1.RollingRebootSpec{Target: rebootv1.RollingTarget{Kind: "Cluster", Name: "prod"}},
		})).To(Succeed())
		store(ctx, "w1", rebootv1.PhaseFailed, pass("fix"), stored.Progress{Attempt: stored.Attempt{Failure: stored.FailureDrain}})
		store(ctx, "w2", rebootv1.PhaseRebooting, pass("fix"), stored.Progress{})
		for _, verb := range []string{"pause", "cancel"} {
			Expect(command(verb, "rollingreboot/fix")).To(printed(HaveSuffix("and seen through: w2\n")))
		}
	})

	DescribeTable("wait exits, for a profile's change that was",
		func(ctx SpecContext, phase rebootv1.Phase, reason string, exitCode int, summary string) {
			name := store(ctx, "w1", phase, profile, stored.Progress{Cause: stored.Cause{Reason: reason, Message: "so says the host"}})
			ran := command("wait", name, "--timeout", "1m")
			Expect(ran).To(And(HaveField("ExitCode", exitCode), HaveField("Stdout", ContainSubstring("so says the host"))))
			Expect(ran.Stdout + ran.Stderr).To(HaveSuffix(summary + "\n"))
		},
		Entry("made, with 0", rebootv1.PhaseSucceeded, rebootv1.UpdatedReason, 0, "Done: 1 succeeded"),
		Entry("rolled back, with 2, although the record is Cancelled", rebootv1.PhaseCancelled, rebootv1.UpdateFailedReason, 2, "Failed: 1 failed"),
		Entry("withdrawn, with 3", rebootv1.PhaseCancelled, rebootv1.WithdrawnReason, 3, "Cancelled: 1 cancelled"),
	)
})
