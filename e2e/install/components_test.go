package install_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/clusterctl"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/repository"
)

// documents gives each object as text, without the label that clusterctl adds to all of them.
func documents(set *manifests.Set) map[string]string {
	objects := append(slices.Clone(set.Others), set.Deployment)
	for _, crd := range set.CRDs {
		objects = append(objects, crd)
	}
	for _, configuration := range set.Mutating {
		objects = append(objects, configuration)
	}
	for _, configuration := range set.Validating {
		objects = append(objects, configuration)
	}
	texts := map[string]string{}
	for _, object := range objects {
		delete(object.GetLabels(), clusterctlv1.ClusterctlLabel)
		texts[object.GetObjectKind().GroupVersionKind().Kind+"/"+object.GetName()] = string(must(yaml.Marshal(object)))
	}
	return texts
}

func managerOf(deployment *appsv1.Deployment) corev1.Container {
	return deployment.Spec.Template.Spec.Containers[0]
}

var _ = Describe("A release's components, as clusterctl reads them", Ordered, ContinueOnFailure, func() {
	var (
		ctl     *clusterctl.Clusterctl
		release repository.Written
		root    string
	)
	BeforeAll(func() {
		root = must(workspace.Root())
		ctl = must(clusterctl.New(ctx, GinkgoWriter, GinkgoT().TempDir()))
		release = must(ctl.AddRelease(ctx, repository.Release{}))
	})
	BeforeEach(func() { ctl.Env = nil })

	generate := func(args ...string) (*manifests.Set, string) {
		GinkgoHelper()
		text := must(ctl.RunWith(ctx, "", append([]string{"generate", "provider", "--addon", "reboot"}, args...)...))
		file := filepath.Join(GinkgoT().TempDir(), "components.yaml")
		Expect(os.WriteFile(file, []byte(text), 0o600)).To(Succeed())
		return must(manifests.Read(lab.Scheme, file)), text
	}

	It("are config/default but for the image, when no variable is set", func() {
		set, _ := generate()
		got, want := documents(set), documents(must(manifests.Kustomize(lab.Scheme, filepath.Join(root, "config", "default"))))
		Expect(got).To(HaveLen(len(want)))
		for name, text := range want {
			Expect(got[name]).To(Equal(strings.ReplaceAll(text, scratch.DefaultTag, release.Image)), name)
		}
	})

	It("take the image from one variable, for the manager and for the nodes", func() {
		image := "mirror.example:5000/platform/reboot@sha256:" + strings.Repeat("ab", 32)
		ctl.Env = []string{"CAPI_REBOOT_IMAGE=" + image, "CAPI_REBOOT_FLEET_MAX_UNAVAILABLE=7", "CAPI_REBOOT_FORBID_NOTIFICATIONS=true"}
		set, text := generate()
		Expect(managerOf(set.Deployment).Image).To(Equal(image))
		Expect(managerOf(set.Deployment).Args).To(ContainElements("--host-helper-image="+image, "--fleet-max-unavailable=7", "--forbid-notifications=true"))
		Expect(text).NotTo(ContainSubstring(release.Image))
	})

	It("have no variable that the manual leaves out", func() {
		variables := regexp.MustCompile(`\$\{(\w+)`).FindAllSubmatch(must(os.ReadFile(filepath.Join(release.Dir, repository.ComponentsFile))), -1)
		Expect(variables).NotTo(BeEmpty())
		manual := string(must(os.ReadFile(filepath.Join(root, "docs", "install.md"))))
		for _, variable := range variables {
			Expect(manual).To(ContainSubstring("`%s`", variable[1]))
		}
	})

	It("name their namespace only where clusterctl can change it", func() {
		set, text := generate("--target-namespace", "platform")
		Expect(set.Deployment.Namespace).To(Equal("platform"))
		// ClusterRoles begin with it, and go on with a hyphen.
		Expect(text).NotTo(MatchRegexp(namespace + `[^-]`))
	})

	It("install together with Cluster API's, in a cluster that has neither", Label("slow"), func() {
		server := must(apiserver.StartEnvironment(ctx, &envtest.Environment{CRDs: manifests.CertManagerCRDs()}))
		DeferCleanup(server.Stop)
		kubeconfig := filepath.Join(ctl.Home, "empty.kubeconfig")
		Expect(kube.WriteKubeconfig(kubeconfig, "empty", server.Config)).To(Succeed())
		Expect(ctl.AddCore()).To(Succeed())

		must(ctl.RunWith(ctx, kubeconfig, "init", "--bootstrap", "-", "--control-plane", "-", "--addon", "reboot"))
		c := must(client.New(server.Config, client.Options{Scheme: lab.Scheme}))
		Expect(manifests.Installed(ctx, c, "cluster-api")).To(HaveField("Deployment.Namespace", "capi-system"))
		Expect(manifests.Installed(ctx, c, repository.ProviderLabel)).To(HaveField("Deployment.Namespace", namespace))
	})

	It("need the host helper's variable beside an override of images, which reaches only containers", func() {
		configuration := must(os.ReadFile(ctl.Config))
		DeferCleanup(os.WriteFile, ctl.Config, configuration, os.FileMode(0o600))
		Expect(os.WriteFile(ctl.Config, append(slices.Clone(configuration), `
images: {all: {repository: mirror.example/all}}
CAPI_REBOOT_HOST_HELPER_IMAGE: edge.example/reboot:v0.1.0
`...), 0o600)).To(Succeed())
		set, _ := generate()
		Expect(managerOf(set.Deployment).Image).To(Equal("mirror.example/all/cluster-api-addon-provider-reboot:v0.1.0"))
		Expect(managerOf(set.Deployment).Args).To(ContainElement("--host-helper-image=edge.example/reboot:v0.1.0"))
	})
})
