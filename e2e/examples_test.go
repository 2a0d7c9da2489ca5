package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/examples"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

var _ = Describe("The YAML in the docs and samples", func() {
	It("is accepted by the API server and the webhooks, and would not be with a mistake in it", func() {
		spec := withWorkers(1)
		spec.Name, spec.HealthCheckTimeout = "prod", time.Hour
		admin, warnings, err := theLab.Management.WithWarnings()
		Expect(err).NotTo(HaveOccurred())
		bench := exampleBench{cluster: newCluster(spec), apart: namespaceWithNoCluster(), dryRunner: admin.Client, warnings: warnings}
		bench.annotate(bench.object(), rebootv1.HoldAnnotation, "examples are only tried")
		Eventually(bench.dryRun(bench.w[0], immediately)).Should(beRefused(rebootv1.HeldReason))

		all, err := examples.All(os.DirFS(".."))
		refusals := []error{err}
		for _, example := range all {
			GinkgoWriter.Println("Trying", example.Origin)
			if err := bench.try(example); err != nil {
				refusals = append(refusals, fmt.Errorf("%s: %w", example.Origin, err))
			}
		}
		if err := errors.Join(refusals...); err != nil {
			Fail(err.Error())
		}
		Expect(all).To(ContainElements(HaveField("Origin", HavePrefix("README.md")), HaveField("Origin", HavePrefix("docs/")),
			HaveField("Origin", "config/samples/jobs/ceph.yaml")))

		const policy = "{apiVersion: reboot.cluster.x-k8s.io/v1alpha1, kind: RebootPolicy, metadata: {name: p}}"
		for _, mistake := range []struct{ marker, text, refusal string }{
			{"", "spec: {maxUnavailble: 1}", `unknown field "spec.maxUnavailble"`},
			{"", "spec: {windows: [Sat 25:00-26:00]}", "spec.windows[0]"},
			{"", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringDate: {}}", `unknown field "stringDate"`},
			{"", "{apiVersion: ceph.rook.io/v1, kind: CephCluster, metadata: {name: c}}", "ceph.rook.io"},
			{"part of MachineHealthCheck", "spec: {remediaton: {}}", `unknown field "spec.remediaton"`},
			{"part of MachineDeployment", "metadata: {annotations: {reboot.cluster.x-k8s.io/window: weekends}}", "Sat,Sun"},
			{"part of Cluster", "metadata: {annotations: {reboot.cluster.x-k8s.io/hodl: x}}", "hodl"},
			{"not applied: no reason", policy, "the lab can apply"},
			{"dump", "{apiVersion: v1, kind: Node, metadata: {name: w}, sepc: {}}", `unknown field "sepc"`},
		} {
			example, err := examples.Parse("mistake", mistake.text, mistake.marker)
			Expect(err).NotTo(HaveOccurred())
			Expect(bench.try(example)).To(beRefused(mistake.refusal), mistake.text)
		}
	})
})

// namespaceWithNoCluster makes one in the management cluster. A policy there sends nothing to the addresses in it.
func namespaceWithNoCluster() string {
	GinkgoHelper()
	namespace, err := apiserver.NewNamespace(ctx, theLab.Management.Client)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		Expect(theLab.Management.Client.DeleteAllOf(ctx, &rebootv1.RebootPolicy{}, client.InNamespace(namespace))).To(Succeed())
		Expect(theLab.Management.Client.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())
	})
	return namespace
}

// exampleBench tries requests and parts of objects on a Cluster that is held, and all else in a namespace apart.
type exampleBench struct {
	*cluster
	apart string
	// dryRunner reaches the management cluster, and gives its warnings to warnings.
	dryRunner client.Client
	warnings  *lab.Warnings
}

var strictFields = client.FieldValidation(metav1.FieldValidationStrict)

func (b exampleBench) try(example examples.Example) error {
	var errs []error
	if example.Dump {
		errs = append(errs, readWithoutWarning([]byte(example.Text)))
	}
	for _, o := range example.Objects {
		switch kind := o.GroupVersionKind(); {
		case example.NotApplied:
			if _, err := b.management.RESTMapper().RESTMapping(kind.GroupKind()); kind.Kind != "" && err == nil {
				errs = append(errs, fmt.Errorf("the lab can apply a %s: remove the marker", kind.Kind))
			}
		case example.PartOf != "":
			errs = append(errs, b.merge(example.PartOf, o))
		case kind.Group == rebootv1.Group:
			errs = append(errs, b.store(o))
		case !example.Dump:
			o.SetNamespace(b.apart)
			errs = append(errs, b.dryRunner.Create(ctx, o, strictFields, client.DryRunAll))
		}
	}
	// A misspelt or misplaced annotation is only warned of.
	for _, warning := range b.warnings.Take() {
		if strings.Contains(warning, "is ignored") {
			errs = append(errs, errors.New(warning))
		}
	}
	return errors.Join(errs...)
}

func readWithoutWarning(data []byte) error {
	set, err := manifest.Read([]manifest.File{{Name: "read by plan", Data: data}}, "")
	if err == nil && len(set.Warnings) > 0 {
		return fmt.Errorf("%s", set.Warnings)
	}
	return err
}

// store creates an object of ours, and deletes it again.
func (b exampleBench) store(o *unstructured.Unstructured) (err error) {
	o.SetNamespace(b.apart)
	switch o.GetKind() {
	case "MachineReboot":
		if _, named, _ := unstructured.NestedString(o.Object, "spec", "machineName"); named {
			Expect(unstructured.SetNestedField(o.Object, b.w[0], "spec", "machineName")).To(Succeed())
		}
		fallthrough
	case "RollingReboot":
		o.SetNamespace(b.Namespace)
	}
	if err := b.management.Create(ctx, o, strictFields); err != nil {
		return err
	}
	if o.GetKind() == "RebootPolicy" {
		err = b.awaitReady(client.ObjectKeyFromObject(o))
	}
	b.delete(o)
	Eventually(b.gone(o)).WithPolling(20 * time.Millisecond).Should(BeTrue())
	return err
}

func (b exampleBench) awaitReady(key client.ObjectKey) error {
	var ready *metav1.Condition
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		var policy rebootv1.RebootPolicy
		err := b.management.Get(ctx, key, &policy)
		ready = meta.FindStatusCondition(policy.Status.Conditions, rebootv1.ReadyCondition)
		return ready != nil, err
	})
	if err == nil && ready.Status != metav1.ConditionTrue {
		return fmt.Errorf("the policy is not Ready: %s", ready.Message)
	}
	return err
}

// merge patches the Cluster's own object of that kind, in a dry run.
func (b exampleBench) merge(kind string, part *unstructured.Unstructured) error {
	whole := map[string]client.Object{
		"Cluster": b.object(), "MachineDeployment": b.deployment(md), "Machine": b.machine(b.w[0]), "Node": b.node(b.w[0]),
		"MachineHealthCheck": &clusterv1.MachineHealthCheck{ObjectMeta: b.named(b.Name)},
	}[kind]
	if whole == nil {
		return fmt.Errorf("the test has no %s to complete it with: write the whole object", kind)
	}
	patch, err := json.Marshal(part.Object)
	Expect(err).NotTo(HaveOccurred())
	server := b.dryRunner
	if kind == "Node" {
		server = b.workload
	}
	return server.Patch(ctx, whole, client.RawPatch(types.MergePatchType, patch), strictFields, client.DryRunAll)
}
