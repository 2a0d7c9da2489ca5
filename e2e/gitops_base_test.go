package e2e_test

import (
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

var _ = Describe("The kustomize base", func() {
	// It has an API server of its own, since the lab's webhook configurations have the same names and other addresses.
	It("is applied again, server-side, without a write, and leaves what cert-manager has filled in", Label("slow"), func() {
		server, err := apiserver.StartEnvironment(ctx, &envtest.Environment{CRDs: manifests.CertManagerCRDs()})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Stop)
		root, err := workspace.Root()
		Expect(err).NotTo(HaveOccurred())
		home := GinkgoT().TempDir()
		kubeconfig, base := filepath.Join(home, "kubeconfig"), filepath.Join(root, "config", "default")
		Expect(kube.WriteKubeconfig(kubeconfig, "base", server.Config)).To(Succeed())
		kubectl := func(args ...string) string {
			GinkgoHelper()
			return kubectlWith(kubeconfig, home, "", args...)
		}
		const versions = `-o=jsonpath={range .items[*]}{.kind} {.metadata.name} {.metadata.generation} {.metadata.resourceVersion}{"\n"}{end}`

		kubectl("apply", "--server-side", "-k", base)
		kubectl("wait", "--for=condition=Established", "crd", "--all")
		By("injecting a certificate, as cert-manager does")
		kubectl("patch", "mutatingwebhookconfiguration", "capi-reboot-mutating-webhook-configuration", "--field-manager=cainjector", "--type=json",
			`--patch=[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Y2E="}]`)
		before := kubectl("get", "-k", base, versions)
		Expect(before).To(say("CustomResourceDefinition", "Deployment", "Certificate", "MutatingWebhookConfiguration"))

		Expect(kubectl("apply", "--server-side", "-k", base, versions)).To(Equal(before))
	})
})
