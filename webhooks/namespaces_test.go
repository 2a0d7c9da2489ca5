package webhooks_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
)

var _ = Describe("What another namespace has", func() {
	var theirs string
	BeforeEach(func(ctx SpecContext) {
		addFleet(ctx)
		frozen := policy("theirs", "Mon")
		frozen.Spec.Paused = true
		for _, o := range []client.Object{
			frozen,
			&corev1.Secret{ObjectMeta: named("token"), StringData: map[string]string{"url": "https://example.invalid/hook"}},
			&rebootv1.HostProfile{ObjectMeta: named("theirs"), Spec: rebootv1.HostProfileSpec{Files: []rebootv1.HostFile{{Path: "/etc/token", Content: new("")}}}},
		} {
			Expect(user.Create(ctx, o)).To(Succeed())
		}
		ours, err := apiserver.NewNamespace(ctx, user)
		Expect(err).NotTo(HaveOccurred())
		theirs, namespace, warnings = namespace, ours, nil
	})
	request := func(machine string) *rebootv1.MachineReboot {
		return &rebootv1.MachineReboot{ObjectMeta: named("request"), Spec: rebootv1.MachineRebootSpec{MachineName: machine}}
	}
	reading := func(secret string) *rebootv1.HostProfile {
		from := &rebootv1.FileSource{Secret: &rebootv1.KeyReference{Name: secret, Key: "url"}}
		return &rebootv1.HostProfile{ObjectMeta: named("ours"), Spec: rebootv1.HostProfileSpec{Files: []rebootv1.HostFile{{Path: "/etc/token", ContentFrom: from}}}}
	}
	notifying := func(secret string) *rebootv1.RebootPolicy {
		p := policy("ours")
		p.Spec.Notifications = []rebootv1.Notification{{SecretRef: corev1.LocalObjectReference{Name: secret}}}
		return p
	}

	It("is not found by its name, even by an administrator", func(ctx SpecContext) {
		Expect(user.Create(ctx, request("w1"))).To(MatchError(ContainSubstring("no such Machine in namespace " + namespace)))
		for _, o := range []client.Object{notifying("token"), reading("token"), pass("ours", "target: {kind: Cluster, name: demo}")} {
			Expect(user.Create(ctx, o)).To(Succeed())
		}
		Expect(warnings).To(HaveExactElements(
			ContainSubstring("Secret token does not exist"), ContainSubstring("Secret token does not exist"), ContainSubstring("does not exist in namespace "+namespace)))
	})

	It("cannot be named by a path", func(ctx SpecContext) {
		for _, prefix := range []string{theirs + "/", "../../" + theirs + "/secrets/"} {
			gated := policy("ours")
			gated.Spec.Gates = &rebootv1.Gates{Prometheus: []rebootv1.PrometheusGate{
				{Name: "g", URL: "https://example.invalid", Query: "up", SecretRef: &corev1.LocalObjectReference{Name: prefix + "token"}},
			}}
			for _, o := range []client.Object{
				gated, notifying(prefix + "token"), reading(prefix + "token"), request(prefix + "w1"), pass("ours", "target: {kind: Cluster, name: '"+prefix+"demo'}"),
			} {
				Expect(user.Create(ctx, o)).To(MatchError(And(ContainSubstring(" is invalid: spec."), MatchRegexp(`\.(name|machineName): `))))
			}
		}
	})

	It("has no say in a verdict on a Cluster of the same name, and is not shown", func(ctx SpecContext) {
		addFleet(ctx)
		Expect(user.Create(ctx, policy("ours", "Tue"))).To(Succeed())
		Expect(warnings).To(BeEmpty(), "the two policies share no Machine")
		record := request("w1")
		Expect(user.Create(ctx, record)).To(Succeed())
		Expect(record.Annotations).To(HaveKeyWithValue(rebootv1.ProgressAnnotation, ContainSubstring(`"policies":["ours"]`)))
		Expect(warnings).To(ConsistOf(And(HavePrefix("The reboot will wait"), Not(ContainSubstring("theirs")), Not(ContainSubstring(theirs)))))
	})
})
