package provider

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
)

// CRDs defines the provider's kinds. They have no schema, so a test may add any field of the contract.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	return []*apiextensionsv1.CustomResourceDefinition{
		crd(ClusterKind), crd(ClusterTemplateKind), crd(MachineKind), crd(MachineTemplateKind), crd(MachinePoolKind),
		crd(ControlPlaneKind), crd(ControlPlaneTemplateKind), crd(ConfigKind), crd(ConfigTemplateKind),
	}
}

func crd(kind schema.GroupVersionKind) *apiextensionsv1.CustomResourceDefinition {
	definition := manifests.Schemaless(kind)
	// The label tells Cluster API which of our versions meets its contract.
	definition.Labels = map[string]string{clusterv1.GroupVersion.String(): kind.Version}
	definition.Spec.Versions[0].Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	return definition
}
