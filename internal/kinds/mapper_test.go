package kinds_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kinds"
)

func TestKinds(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Kinds")
}

const group = "controlplane.example.org"

func install(config *rest.Config, kind, version string) {
	GinkgoHelper()
	plural := strings.ToLower(kind) + "s"
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group}, Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: version, Served: true, Storage: true,
			Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
		}},
	}}
	Expect(envtest.InstallCRDs(config, envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{crd}, MaxTime: time.Minute})).Error().NotTo(HaveOccurred())
}

var _ = It("finds a provider that is installed later, at another version of a known group", func(ctx SpecContext) {
	server, err := apiserver.Start(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)
	httpClient, err := rest.HTTPClientFor(server.Config)
	Expect(err).NotTo(HaveOccurred())
	mapper, err := kinds.NewMapper(server.Config, httpClient)
	Expect(err).NotTo(HaveOccurred())
	find := func(kind string) func() (*meta.RESTMapping, error) {
		return func() (*meta.RESTMapping, error) {
			return mapper.RESTMapping(schema.GroupKind{Group: group, Kind: kind})
		}
	}

	install(server.Config, "First", "v1beta2")
	Eventually(find("First"), time.Minute).Should(HaveField("GroupVersionKind.Version", "v1beta2"))
	Expect(find("Second")()).Error().To(MatchError(meta.IsNoMatchError, "IsNoMatchError"))
	install(server.Config, "Second", "v1alpha3")
	Eventually(find("Second"), time.Minute).Should(HaveField("GroupVersionKind.Version", "v1alpha3"))
	Expect(find("Second")()).NotTo(BeNil(), "it is remembered")
})
