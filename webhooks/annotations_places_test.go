package webhooks_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

type annotations = map[string]string

// effect says which annotations work in a place.
type effect int

const (
	noneWork effect = iota
	allButBudgetWork
	allWork
)

// placeSpecs checks one place of one kind. path leads to the metadata that set writes to.
func placeSpecs[T client.Object](path string, works effect, build func() T, set func(T, annotations)) {
	var kind T
	at := func(key string) string { return fmt.Sprintf("%smetadata.annotations[%s]: ", path, key) }

	It(fmt.Sprintf("judges %smetadata of a %T", path, kind), func(ctx SpecContext) {
		object := build()
		set(object, annotations{rebootv1.WindowAnnotation: "Someday"})
		Expect(user.Create(ctx, object)).To(SatisfyAll(
			MatchError(apierrors.IsInvalid, "Invalid"), MatchError(ContainSubstring(at(rebootv1.WindowAnnotation)))))

		set(object, annotations{rebootv1.WindowAnnotation: "Sat", rebootv1.MaxUnavailableAnnotation: "2"})
		Expect(user.Create(ctx, object)).To(Succeed())
		ignored := []OmegaMatcher{
			HavePrefix(at(rebootv1.WindowAnnotation) + "is ignored"),
			HavePrefix(at(rebootv1.MaxUnavailableAnnotation) + "is ignored"),
		}
		Expect(warnings).To(ConsistOf(ignored[works:]))

		object.SetLabels(selected)
		Expect(callsDuring(func() { Expect(user.Update(ctx, object)).To(Succeed()) })).To(BeZero())

		set(object, annotations{rebootv1.WindowAnnotation: "Sat", rebootv1.MaxUnavailableAnnotation: "two"})
		Expect(user.Update(ctx, object)).To(MatchError(ContainSubstring(at(rebootv1.MaxUnavailableAnnotation))))
	})
}

func topSpecs[T client.Object](works effect, build func() T) {
	placeSpecs("", works, build, func(object T, a annotations) { object.SetAnnotations(a) })
}

var _ = Describe("The places of annotations", func() {
	topSpecs(allButBudgetWork, func() *clusterv1.Machine { return machine("w1") })
	topSpecs(noneWork, machineSet)
	topSpecs(allWork, deployment)
	topSpecs(allWork, pool)
	topSpecs(allButBudgetWork, cluster)
	topSpecs(noneWork, clusterClass)
	topSpecs(allButBudgetWork, controlPlane)
	topSpecs(noneWork, controlPlaneTemplate)

	placeSpecs("spec.template.", allButBudgetWork, machineSet,
		func(o *clusterv1.MachineSet, a annotations) { o.Spec.Template.Annotations = a })
	placeSpecs("spec.template.", allButBudgetWork, deployment,
		func(o *clusterv1.MachineDeployment, a annotations) { o.Spec.Template.Annotations = a })
	placeSpecs("spec.template.", allButBudgetWork, pool,
		func(o *clusterv1.MachinePool, a annotations) { o.Spec.Template.Annotations = a })
	placeSpecs("spec.machineTemplate.", allButBudgetWork, controlPlane,
		func(o *controlplanev1.KubeadmControlPlane, a annotations) {
			o.Spec.MachineTemplate.ObjectMeta.Annotations = a
		})
	placeSpecs("spec.template.", allButBudgetWork, controlPlaneTemplate,
		func(o *controlplanev1.KubeadmControlPlaneTemplate, a annotations) {
			o.Spec.Template.ObjectMeta.Annotations = a
		})
	placeSpecs("spec.template.spec.machineTemplate.", allButBudgetWork, controlPlaneTemplate,
		func(o *controlplanev1.KubeadmControlPlaneTemplate, a annotations) {
			o.Spec.Template.Spec.MachineTemplate.ObjectMeta.Annotations = a
		})

	placeSpecs("spec.topology.controlPlane.", allButBudgetWork, cluster,
		func(o *clusterv1.Cluster, a annotations) { o.Spec.Topology.ControlPlane.Metadata.Annotations = a })
	placeSpecs("spec.topology.workers.machineDeployments[1].", allWork, cluster,
		func(o *clusterv1.Cluster, a annotations) {
			o.Spec.Topology.Workers.MachineDeployments[1].Metadata.Annotations = a
		})
	placeSpecs("spec.topology.workers.machinePools[0].", allWork, cluster,
		func(o *clusterv1.Cluster, a annotations) {
			o.Spec.Topology.Workers.MachinePools[0].Metadata.Annotations = a
		})
	placeSpecs("spec.controlPlane.", allButBudgetWork, clusterClass,
		func(o *clusterv1.ClusterClass, a annotations) { o.Spec.ControlPlane.Metadata.Annotations = a })
	placeSpecs("spec.workers.machineDeployments[0].", allWork, clusterClass,
		func(o *clusterv1.ClusterClass, a annotations) {
			o.Spec.Workers.MachineDeployments[0].Metadata.Annotations = a
		})
	placeSpecs("spec.workers.machinePools[0].", allWork, clusterClass,
		func(o *clusterv1.ClusterClass, a annotations) {
			o.Spec.Workers.MachinePools[0].Metadata.Annotations = a
		})

	It("follows a topology's groups by name, not by position", func(ctx SpecContext) {
		bad := annotations{rebootv1.WindowAnnotation: "Someday"}
		c := cluster()
		c.Spec.Topology.Workers.MachineDeployments[0].Metadata.Annotations = bad
		whileDown(func() { Expect(user.Create(ctx, c)).To(Succeed()) })

		slices.Reverse(c.Spec.Topology.Workers.MachineDeployments)
		c.Annotations = annotations{rebootv1.HoldAnnotation: "audit"}
		Expect(user.Update(ctx, c)).To(Succeed())

		c.Spec.Topology.Workers.MachineDeployments[0].Metadata.Annotations = bad
		Expect(user.Update(ctx, c)).To(MatchError(ContainSubstring("machineDeployments[0]")))
	})

	// A match condition that costs too much counts as a failure, and so as a pass.
	It("still judges the last group of the largest topology", func(ctx SpecContext) {
		c := cluster()
		groups := make([]clusterv1.MachineDeploymentTopology, 2000)
		for i := range groups {
			groups[i] = clusterv1.MachineDeploymentTopology{Class: "worker", Name: fmt.Sprint("md-", i)}
			groups[i].Metadata.Annotations = annotations{rebootv1.WindowAnnotation: "Sat", rebootv1.MaxUnavailableAnnotation: "2", "team": "storage"}
		}
		c.Spec.Topology.Workers.MachineDeployments = groups
		Expect(user.Create(ctx, c)).To(Succeed())

		c.Spec.Topology.Workers.MachineDeployments[1999].Metadata.Annotations[rebootv1.WindowAnnotation] = "Someday"
		Expect(user.Update(ctx, c)).To(MatchError(ContainSubstring("machineDeployments[1999]")))
	})
})
