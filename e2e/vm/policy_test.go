package vm_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const sentinel = "/var/run/reboot-required"

func policySpecs(w *world) {
	It("is rebooted once when its sentinel appears, and is then up to date", func(ctx SpecContext) {
		detection := &rebootv1.Detection{IntervalSeconds: new(int32(10)), SettleSeconds: new(int32(0))}
		policy := w.createPolicy(ctx, rebootv1.RebootPolicySpec{Detection: detection})
		w.expectBootUpToDate(ctx, metav1.ConditionTrue, "")

		record := w.expectOneReboot(ctx, func() {
			say("Touching %s", sentinel)
			w.sh(ctx, `printf 'linux-base\nlibc6\nlibc6\n' >`+sentinel+".pkgs; touch "+sentinel)
			w.expectBootUpToDate(ctx, metav1.ConditionFalse, sentinel+" exists, asked for by libc6, linux-base")
		})
		Expect(record.Labels).To(HaveKeyWithValue(rebootv1.TriggerLabel, rebootv1.TriggerDetection))
		w.expectBootUpToDate(ctx, metav1.ConditionTrue, "")
		Expect(w.records(ctx, Default)).To(HaveLen(len(w.boots()) - 1))
		Expect(w.lab.Management.Client.Delete(ctx, policy)).To(Succeed())
	})

	It("is rebooted through logind, which waits for a delay lock", Label("slow"), func(ctx SpecContext) {
		w.inhibit(ctx, "delay")
		w.rebootBy(ctx, rebootv1.MethodLogind)
		Expect(w.guest.Console()).To(ContainSubstring("Delay lock is active"))
	})

	It("is rebooted by a command", Label("slow"), func(ctx SpecContext) {
		command := []string{"sh", "-c", "touch /etc/by-command && systemctl reboot"}
		w.createPolicy(ctx, rebootv1.RebootPolicySpec{Method: &rebootv1.Method{Type: rebootv1.MethodCommand, Command: command}})
		w.rebootBy(ctx, rebootv1.MethodCommand)
		w.sh(ctx, "test -e /etc/by-command")
	})

	It("is rebooted by kexec into the kernel that was loaded", Label("kexec"), func(ctx SpecContext) {
		w.sh(ctx, `kexec --load /boot/vmlinuz-* --command-line="$(cat /proc/cmdline) test.kexec=1"`)
		w.rebootBy(ctx, rebootv1.MethodKexec)
		Expect(w.sh(ctx, "cat /proc/cmdline")).To(ContainSubstring("test.kexec=1"))
	})
}

// createPolicy makes one that selects only the guest.
func (w *world) createPolicy(ctx context.Context, spec rebootv1.RebootPolicySpec) *rebootv1.RebootPolicy {
	GinkgoHelper()
	spec.MachineSelector = &metav1.LabelSelector{MatchLabels: ofDeployment}
	policy := &rebootv1.RebootPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: w.cluster.Namespace, GenerateName: "guest-"}, Spec: spec}
	Expect(w.lab.Management.Client.Create(ctx, policy)).To(Succeed())
	return policy
}

var ofDeployment = client.MatchingLabels{clusterv1.MachineDeploymentNameLabel: deployment}

func (w *world) machine(ctx context.Context, g Gomega) clusterv1.Machine {
	var machines clusterv1.MachineList
	g.Expect(w.lab.Management.Client.List(ctx, &machines, client.InNamespace(w.cluster.Namespace), ofDeployment)).To(Succeed())
	g.Expect(machines.Items).To(HaveLen(1))
	return machines.Items[0]
}

func (w *world) expectBootUpToDate(ctx context.Context, status metav1.ConditionStatus, message string) {
	GinkgoHelper()
	var condition metav1.Condition
	w.eventually(ctx, func(g Gomega) {
		g.Expect(w.machine(ctx, g).Status.Conditions).To(ContainElement(HaveField("Type", rebootv1.BootUpToDateCondition), &condition))
		g.Expect(condition).To(And(HaveField("Status", status), HaveField("Message", ContainSubstring(message))))
	})
	say("BootUpToDate is %s: %s", status, condition.Message)
}

func (w *world) rebootBy(ctx context.Context, method rebootv1.MethodType) {
	GinkgoHelper()
	record := w.expectOneReboot(ctx, func() {
		say("Asking for a reboot by the method %s", method)
		Expect(w.lab.Management.Client.Create(ctx, &rebootv1.MachineReboot{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.cluster.Namespace, GenerateName: "by-method-"},
			Spec:       rebootv1.MachineRebootSpec{MachineName: w.machine(ctx, Default).Name, Method: &rebootv1.MethodChoice{Type: method}},
		})).To(Succeed())
	})
	Expect(record.Status.Method).To(BeEquivalentTo(method))
}
