package tilt_test

import (
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
)

// kindContext is one that Cluster API's Tiltfile may deploy to.
const kindContext = "kind-capi-test"

var _ = Describe("Cluster API's Tiltfile, given tilt-provider.yaml", func() {
	var (
		d      *desk
		binary string
	)

	BeforeEach(func(ctx SpecContext) {
		d = newDesk(ctx)
		binary = filepath.Join(d.repository, ".tiltbuild", "bin", "manager")
	})

	It("builds the manager on every change to it, and syncs it into the Deployment's image", func(ctx SpecContext) {
		d.useContext(kindContext, &rest.Config{Host: d.clusterURL})
		plans := d.read(ctx, d.checkOutClusterAPI(ctx, "Docker Engine"))

		build := plans["reboot_binary"].DeployTarget
		Expect(build.UpdateCmdSpec.Args).To(ContainElement(And(HavePrefix("cd ../reboot;"), HaveSuffix(" -o .tiltbuild/bin/manager ."))))
		Expect(build.Deps).To(HaveEach(BeAnExistingFile()))
		d.expectManagerWatched(ctx, build.Deps)

		// Tilt gives a resource an image only if one of its containers names that.
		controller := plans["reboot_controller"]
		Expect(controller.ImageTargets).To(HaveLen(1))
		image := controller.ImageTargets[0]
		Expect(scratch.DefaultTag).To(HavePrefix(image.Selector + ":"))
		Expect(image.BuildDetails.Context).To(Equal(filepath.Dir(binary)))
		update := image.LiveUpdateSpec
		Expect(update.Syncs).To(ConsistOf(HaveField("ContainerPath", "/manager")))
		Expect(filepath.Join(update.BasePath, update.Syncs[0].LocalPath)).To(Equal(binary))
		Expect(update.Execs).To(ConsistOf(HaveField("Args", ContainElement("sh /restart.sh"))))
		Expect(controller.DeployTarget.YAML).To(ContainSubstring("type: Simulate"))

		var metadata clusterctlv1.Metadata
		Expect(yaml.Unmarshal(must(os.ReadFile(filepath.Join(d.repository, "metadata.yaml"))), &metadata)).To(Succeed())
		Expect(metadata.GetReleaseSeriesForVersion(must(version.ParseSemantic(d.provider().Config.Version)))).To(
			HaveValue(Equal(metadata.ReleaseSeries[len(metadata.ReleaseSeries)-1])), "the version must be in the newest series")
	})

	// With Podman, Tilt leaves the image to a command, so it can go on as far as a cluster without nodes allows.
	It("compiles the manager, again on save, and deploys it with its policy before any webhook answers", Label("slow"), func(ctx SpecContext) {
		server := must(apiserver.Start(ctx))
		DeferCleanup(server.Stop)
		d.useContext(kindContext, server.Config)
		tilt := d.up(d.checkOutClusterAPI(ctx, "Podman Engine"))
		tilt.await(ctx, "reboot_binary", beGreen())
		// If the binary is newer than the image, the update stays pending until there is a pod to sync it into.
		tilt.await(ctx, "reboot_controller", HaveField("UpdateStatus", BeElementOf("ok", "pending")))

		cluster := must(client.New(server.Config, client.Options{Scheme: lab.Scheme}))
		var policies rebootv1.RebootPolicyList
		var deployments appsv1.DeploymentList
		Eventually(ctx, func(g Gomega) {
			g.Expect(cluster.List(ctx, &policies, client.InNamespace(metav1.NamespaceDefault))).To(Succeed())
			g.Expect(policies.Items).To(ConsistOf(HaveField("Spec.Method.Type", rebootv1.MethodSimulate)))
			g.Expect(cluster.List(ctx, &deployments)).To(Succeed())
			g.Expect(deployments.Items).To(HaveLen(1))
		}).WithTimeout(time.Minute).Should(Succeed())
		other := &rebootv1.RebootPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "other"}}
		Expect(cluster.Create(ctx, other)).To(MatchError(ContainSubstring("failed calling webhook")))

		container := deployments.Items[0].Spec.Template.Spec.Containers[0]
		Expect(container.Image).To(MatchRegexp(`^registry\.invalid/.*:tilt-`))
		Expect(container.Args).To(ContainElement("--host-helper-image="+scratch.DefaultTag), "Tilt's image has no helper, so it is that of `make image`")

		d.edit("flags.go", "Namespace to watch.", "Namespace to watch, as saved.")
		Eventually(ctx, func() (string, error) {
			usage, err := d.output(ctx, d.dir, "sh", append([]string{"-c", `"$@" --help 2>&1`, "sh", binary}, container.Args...)...)
			return string(usage), err
		}).Should(ContainSubstring("Namespace to watch, as saved."))
	})
})
