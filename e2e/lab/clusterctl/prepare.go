package clusterctl

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/repository"
)

// Prepare makes a lab look as if clusterctl had installed what it runs: it adds cert-manager's kinds and clusterctl's
// inventory, and labels the providers' CRDs so that a move finds their objects. Call it once.
func Prepare(ctx context.Context, l *lab.Lab) error {
	core, err := workspace.ClusterAPI(ctx)
	if err != nil {
		return err
	}
	set, err := manifests.Read(lab.Scheme, filepath.Join(core.Dir, "cmd", "clusterctl", "config", "manifest", "*.yaml"))
	if err != nil {
		return err
	}
	set.CRDs = append(set.CRDs, manifests.CertManagerCRDs()...)
	if err := labelKinds(ctx, l.Management.Client); err != nil {
		return err
	}
	if err := set.Install(ctx, l.Management.Client); err != nil {
		return err
	}
	if err := register(ctx, l, clusterctlv1.CoreProviderType, "cluster-api", "capi-system", core.Version); err != nil || l.Manager == nil {
		return err
	}
	return register(ctx, l, clusterctlv1.AddonProviderType, "reboot", l.Manager.Namespace, repository.DefaultVersion)
}

func labelKinds(ctx context.Context, c client.Client) error {
	var crds apiextensionsv1.CustomResourceDefinitionList
	if err := c.List(ctx, &crds); err != nil {
		return err
	}
	for _, crd := range crds.Items {
		if !strings.HasSuffix(crd.Spec.Group, clusterv1.GroupVersion.Group) {
			continue
		}
		before := client.MergeFrom(crd.DeepCopy())
		metav1.SetMetaDataLabel(&crd.ObjectMeta, clusterctlv1.ClusterctlLabel, "")
		if err := c.Patch(ctx, &crd, before); err != nil {
			return fmt.Errorf("labelling %s: %w", crd.Name, err)
		}
	}
	return nil
}

// register enters a provider in the inventory.
func register(ctx context.Context, l *lab.Lab, kind clusterctlv1.ProviderType, name, namespace, version string) error {
	scheme := runtime.NewScheme()
	if err := clusterctlv1.AddToScheme(scheme); err != nil {
		return err
	}
	inventory, err := client.New(l.Management.Config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	err = l.Management.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	label := clusterctlv1.ManifestLabel(name, kind)
	return inventory.Create(ctx, &clusterctlv1.Provider{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: label, Labels: map[string]string{
			clusterctlv1.ClusterctlLabel:     "",
			clusterctlv1.ClusterctlCoreLabel: clusterctlv1.ClusterctlCoreLabelInventoryValue,
			clusterv1.ProviderNameLabel:      label,
		}},
		ProviderName: name, Type: string(kind), Version: version,
	})
}
