package metal3_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
)

func beRefused(phrase string) types.GomegaMatcher { return MatchError(ContainSubstring(phrase)) }

func refusal(ctx SpecContext) error {
	_, err := hosts.Of(ctx, machine)
	return err
}

func install(kinds []*apiextensionsv1.CustomResourceDefinition) {
	GinkgoHelper()
	Expect(envtest.InstallCRDs(server.Config, envtest.CRDInstallOptions{CRDs: kinds, MaxTime: time.Minute})).Error().NotTo(HaveOccurred())
}

var _ = Describe("A Machine's host", func() {
	DescribeTable("can be power-cycled",
		func(ctx SpecContext, patch string) {
			changeHost(ctx, patch)
			Expect(hosts.Of(ctx, machine)).To(HaveField("Name", "rack-1"))
		},
		Entry("if it is provisioned", `{}`),
		Entry("or externally provisioned", `{"status":{"provisioning":{"state":"externally provisioned"}}}`),
		Entry("if the operator resets it instead", `{"spec":{"disablePowerOff":true}}`),
		Entry("after a power-off that failed", `{"status":{"operationalStatus":"error","errorType":"power management error"}}`),
		Entry("with an annotation that only looks like a reboot's", annotation("reboot.metal3.io.example.org/note", "")),
	)

	DescribeTable("is refused",
		func(ctx SpecContext, patch, phrase string) {
			changeHost(ctx, patch)
			Expect(refusal(ctx)).To(And(beRefused("BareMetalHost rack-1 "), beRefused(phrase)))
		},
		Entry("with no consumer", `{"spec":{"consumerRef":null}}`, "spec.consumerRef"),
		Entry("with a consumer of another name", `{"spec":{"consumerRef":{"name":"other"}}}`, "spec.consumerRef"),
		Entry("of another namespace", `{"spec":{"consumerRef":{"namespace":"other"}}}`, "spec.consumerRef"),
		Entry("of another kind", `{"spec":{"consumerRef":{"kind":"Machine"}}}`, "spec.consumerRef"),
		Entry("of another group", `{"spec":{"consumerRef":{"apiVersion":"example.org/v1"}}}`, "spec.consumerRef"),
		Entry("while it is deprovisioned", `{"status":{"provisioning":{"state":"deprovisioning"}}}`, `"deprovisioning"`),
		Entry("if it is meant to be off", `{"spec":{"online":false}}`, "spec.online"),
		Entry("while it is off", `{"status":{"poweredOn":false}}`, "is off"),
		Entry("during a firmware update", `{"status":{"operationalStatus":"servicing"}}`, "firmware"),
		Entry("if its BMC is lost", `{"status":{"errorType":"provisioned registration error"}}`, "registration error"),
		Entry("if it is paused", annotation("baremetalhost.metal3.io/paused", ""), "is paused"),
		Entry("if it is detached", annotation("baremetalhost.metal3.io/detached", ""), "is detached"),
		Entry("during another's reboot", annotation("reboot.metal3.io", ""), "until reboot.metal3.io is gone"),
		Entry("while it is held off", annotation("reboot.metal3.io/fence", ""), "until reboot.metal3.io/fence is gone"),
	)

	It("is refused while it is deleted, and afterwards", func(ctx SpecContext) {
		changeHost(ctx, `{"metadata":{"finalizers":["example.org/keep"]}}`)
		Expect(admin.Delete(ctx, rawHost())).To(Succeed())
		Expect(refusal(ctx)).To(beRefused("is being deleted"))

		Expect(admin.Patch(ctx, rawHost(), merge(`{"metadata":{"finalizers":null}}`))).To(Succeed())
		Expect(refusal(ctx)).To(beRefused("BareMetalHost rack-1 does not exist"))
	})

	It("may be named without its namespace", func(ctx SpecContext) {
		pointAt(ctx, "rack-1")
		Expect(hosts.Of(ctx, machine)).To(HaveField("Name", "rack-1"))
	})

	DescribeTable("is not looked for",
		func(ctx SpecContext, value, phrase string) {
			pointAt(ctx, value)
			Expect(refusal(ctx)).To(beRefused(phrase))
		},
		Entry("before there is one", "", "has no annotation metal3.io/BareMetalHost"),
		Entry("in another namespace", "other/rack-1", "own namespace"),
		Entry("by too long a path", "a/b/c", "namespace/name"),
		Entry("with no name", "a/", "namespace/name"),
	)

	It("needs a Metal3Machine", func(ctx SpecContext) {
		Expect(admin.Delete(ctx, rawInfrastructure())).To(Succeed())
		Expect(refusal(ctx)).To(beRefused("Metal3Machine infra does not exist"))

		machine.Spec.InfrastructureRef.Kind = "DockerMachine"
		Expect(refusal(ctx)).To(beRefused("is a DockerMachine"))

		machine.Spec.InfrastructureRef.Kind, machine.Spec.InfrastructureRef.APIGroup = metal3.MachineKind, "example.org"
		Expect(refusal(ctx)).To(beRefused("no kind Metal3Machine"))
	})

	It("is not taken for absent if it may not be read", func(ctx SpecContext) {
		config := rest.CopyConfig(server.Config)
		config.Impersonate.UserName = "nobody"
		nobody, err := client.New(config, client.Options{Scheme: admin.Scheme()})
		Expect(err).NotTo(HaveOccurred())
		blind := metal3.Hosts{Client: admin, Live: nobody}

		Expect(blind.Of(ctx, machine)).Error().To(beRefused("forbidden"))
		Expect(blind.Ordered(ctx, machine.Namespace, "r1")).Error().To(beRefused("forbidden"))
	})

	It("is found after an upgrade of Metal3 to a version that the client has not seen", func(ctx SpecContext) {
		kinds := provider.Metal3CRDs()
		versions := &kinds[0].Spec.Versions
		old := (*versions)[0]
		old.Name, old.Storage = "v1beta1", false
		*versions = append(*versions, old)
		(*versions)[0].Served = false
		install(kinds)
		DeferCleanup(install, provider.Metal3CRDs())
		var early metal3.Hosts
		Eventually(func(g Gomega) {
			c := connect()
			early = metal3.Hosts{Client: c, Live: c}
			g.Expect(c.RESTMapper().RESTMapping(provider.Metal3MachineKind.GroupKind())).To(HaveField("GroupVersionKind.Version", "v1beta1"))
		}).Should(Succeed())
		Expect(early.Of(ctx, machine)).To(HaveField("Name", "rack-1"))

		install(provider.Metal3CRDs())
		gone := raw(provider.Metal3MachineKind.GroupKind().WithVersion("v1beta1"), "infra")
		Eventually(early.Live.Get).WithArguments(ctx, client.ObjectKeyFromObject(gone), gone).ShouldNot(Succeed())
		Eventually(early.Of).WithArguments(ctx, machine).Should(HaveField("Name", "rack-1"))
	})

	It("is absent, and carries no order, if its kind is not installed", func(ctx SpecContext) {
		order(ctx)
		kind := envtest.CRDInstallOptions{CRDs: provider.Metal3CRDs()[2:]}
		Expect(envtest.UninstallCRDs(server.Config, kind)).To(Succeed())
		DeferCleanup(install, provider.Metal3CRDs())

		Eventually(func(g Gomega) {
			fresh := metal3.Hosts{Client: connect(), Live: connect()}
			g.Expect(fresh.Of(ctx, machine)).Error().To(beRefused("no kind BareMetalHost"))
			g.Expect(fresh.Ordered(ctx, machine.Namespace, "r1")).To(BeNil())
			g.Expect(hosts.Ordered(ctx, machine.Namespace, "r1")).To(BeNil(), "by a client that has known the kind")
		}).Should(Succeed())
	})
})
