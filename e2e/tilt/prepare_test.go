package tilt_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

// provider is the part of tilt-provider.yaml that tilt-prepare reads.
type provider struct {
	Name   string `json:"name"`
	Config struct {
		Version         string `json:"version"`
		KustomizeFolder string `json:"kustomize_folder"`
	} `json:"config"`
}

func (d *desk) provider() (p provider) {
	Expect(yaml.Unmarshal(must(os.ReadFile(filepath.Join(d.repository, "tilt-provider.yaml"))), &p)).To(Succeed())
	return p
}

// checkOutClusterAPI lays Cluster API's own Tiltfile beside the repository, among stand-ins for what it runs and
// downloads, and returns a Tiltfile that includes it. engine is what `docker version` prints.
func (d *desk) checkOutClusterAPI(ctx context.Context, engine string) string {
	module := must(workspace.ClusterAPI(ctx))
	ours := d.provider()
	for name, content := range map[string]string{
		"cluster-api/Tiltfile": string(must(os.ReadFile(filepath.Join(module.Dir, "Tiltfile")))),
		"cluster-api/tilt-settings.yaml": fmt.Sprintf(
			"{provider_repos: [../reboot], enable_providers: [%s], enable_core_provider: false, default_registry: registry.invalid}", ours.Name),
		"cluster-api/tilt.d/empty": "",

		// tilt-prepare is not in Cluster API's Go module, so these are the files that it would write.
		"cluster-api/Makefile":                    "tilt-prepare:\n",
		"cluster-api/hack/tools/bin/tilt-prepare": "#!/bin/sh\n",
		"cluster-api/.tiltbuild/yaml/clusterctl.crd.yaml": string(
			d.run(ctx, module.Dir, filepath.Join(d.bin, "kubectl"), "kustomize", "cmd/clusterctl/config/crd")),
		"cluster-api/.tiltbuild/yaml/" + ours.Name + ".provider.yaml": d.prepare(ours),

		"bin/docker": "#!/bin/sh\necho " + engine + "\n",
		"bin/podman": "#!/bin/sh\n",

		"extensions/uibutton/Tiltfile": "cmd_button = None\nlocation = None\ntext_input = None\n",
		"Tiltfile": fmt.Sprintf("v1alpha1.extension_repo(name = 'default', url = %q)\ninclude('cluster-api/Tiltfile')\n",
			"file://"+filepath.Join(d.dir, "extensions")),
	} {
		write(filepath.Join(d.dir, name), content)
	}
	return filepath.Join(d.dir, "Tiltfile")
}

// prepare does to our manifests what tilt-prepare does, but leaves out cert-manager's objects.
func (d *desk) prepare(ours provider) string {
	set := must(manifests.Kustomize(lab.Scheme, filepath.Join(d.repository, ours.Config.KustomizeFolder)))
	pod := &set.Deployment.Spec.Template.Spec
	Expect(pod.Containers).To(ConsistOf(HaveField("Name", "manager")), "tilt-prepare goes by this name")
	pod.Containers[0].Command = []string{"sh", "/start.sh", "/manager"}
	pod.SecurityContext, pod.Containers[0].SecurityContext, set.Deployment.Spec.Replicas = nil, nil, new(int32(1))

	var namespace client.Object
	Expect(set.Others).To(ContainElement(HaveField("Kind", "Namespace"), &namespace))
	namespace.GetLabels()["pod-security.kubernetes.io/enforce"] = "privileged"
	label := namespace.GetLabels()[clusterv1.ProviderNameLabel]
	name, isAddon := strings.CutPrefix(label, "addon-")
	Expect(isAddon).To(BeTrue(), "tilt-prepare takes the provider's type from the Namespace's label")

	return documents(set.Others...) + documents(set.CRDs...) + documents(set.Mutating...) + documents(set.Validating...) +
		documents(set.Deployment) + documents(&clusterctlv1.Provider{
		TypeMeta:     metav1.TypeMeta{APIVersion: clusterctlv1.GroupVersion.String(), Kind: "Provider"},
		ObjectMeta:   metav1.ObjectMeta{Namespace: namespace.GetName(), Name: label},
		ProviderName: name, Type: string(clusterctlv1.AddonProviderType), Version: ours.Config.Version,
	})
}

func documents[T client.Object](objects ...T) string {
	var all bytes.Buffer
	for _, object := range objects {
		fmt.Fprintf(&all, "---\n%s", must(yaml.Marshal(object)))
	}
	return all.String()
}
