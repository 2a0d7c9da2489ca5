// Package config_test checks the rendered manifests against a real API server and against what
// clusterctl expects of a provider.
package config_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/components"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/installed"
)

const (
	namespace = "capi-reboot-system"

	viewer, operator, admin = namespace + "-viewer", namespace + "-operator", namespace + "-admin"
	profileEditor           = namespace + "-profile-editor"
)

var rendered []*unstructured.Unstructured

func TestConfig(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Config")
}

var _ = BeforeSuite(func() {
	resources, err := components.Kustomize("default")
	Expect(err).NotTo(HaveOccurred())
	for _, resource := range resources.Resources() {
		text, err := resource.MarshalJSON()
		Expect(err).NotTo(HaveOccurred())
		object := &unstructured.Unstructured{}
		Expect(object.UnmarshalJSON(text)).To(Succeed())
		rendered = append(rendered, object)
	}
})

// all returns the rendered objects of a kind, of which there must be some.
func all[T any](kind string) []T {
	GinkgoHelper()
	var found []T
	for _, object := range rendered {
		if object.GetKind() == kind {
			var typed T
			Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)).To(Succeed())
			found = append(found, typed)
		}
	}
	Expect(found).NotTo(BeEmpty(), kind)
	return found
}

func only[T any](kind string) T {
	GinkgoHelper()
	found := all[T](kind)
	Expect(found).To(HaveLen(1), kind)
	return found[0]
}

func rightsByRole() map[string][]string {
	rights := map[string][]string{}
	for _, role := range all[rbacv1.ClusterRole]("ClusterRole") {
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					rights[role.Name] = append(rights[role.Name], fmt.Sprint(verb, rule.APIGroups, resource))
				}
			}
		}
	}
	return rights
}

// certificate is the part of cert-manager's kind that ties it to other objects.
type certificate struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		DNSNames   []string                    `json:"dnsNames"`
		IssuerRef  corev1.LocalObjectReference `json:"issuerRef"`
		SecretName string                      `json:"secretName"`
	} `json:"spec"`
}

var _ = Describe("config/default", func() {
	It("is accepted by an API server, and its pod by restricted Pod Security", func(ctx SpecContext) {
		server, err := apiserver.StartEnvironment(ctx, &envtest.Environment{CRDs: manifests.CertManagerCRDs()})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Stop)
		c, err := client.New(server.Config, client.Options{})
		Expect(err).NotTo(HaveOccurred())

		for _, object := range rendered {
			Expect(c.Create(ctx, object.DeepCopy(), client.FieldValidation("Strict"))).To(Succeed(), object.GetName())
		}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "manager"},
			Spec:       only[appsv1.Deployment]("Deployment").Spec.Template.Spec,
		}
		Expect(c.Create(ctx, pod.DeepCopy(), client.DryRunAll)).To(Succeed())
		pod.Spec.SecurityContext.SeccompProfile = nil
		Expect(c.Create(ctx, pod, client.DryRunAll)).To(MatchError(ContainSubstring(`violates PodSecurity "restricted`)))
	})

	It("is labelled and named so that clusterctl finds all of it", func() {
		Expect(only[corev1.Namespace]("Namespace").Name).To(Equal(namespace))
		for _, object := range rendered {
			Expect(object.GetLabels()).To(HaveKeyWithValue(clusterv1.ProviderNameLabel, installed.Provider), object.GetName())
			if strings.HasPrefix(object.GetKind(), "ClusterRole") {
				Expect(object.GetName()).To(HavePrefix(namespace + "-"))
			}
		}
	})

	It("holds every generated CRD, labelled so that a move takes its objects", func() {
		Expect(all[metav1.PartialObjectMetadata]("CustomResourceDefinition")).To(HaveEach(HaveField("Labels", HaveKey("clusterctl.cluster.x-k8s.io"))))
		Expect(filepath.Glob("crd/bases/*.yaml")).To(HaveLen(len(all[metav1.PartialObjectMetadata]("CustomResourceDefinition"))))
	})

	It("gives the manager its own image for the host helper", func() {
		containers := only[appsv1.Deployment]("Deployment").Spec.Template.Spec.Containers
		Expect(containers).To(ConsistOf(HaveField("Name", "manager")))
		Expect(containers[0].Image).To(ContainSubstring("cluster-api-addon-provider-reboot:"))
		Expect(containers[0].Args).To(ContainElement("--host-helper-image=" + containers[0].Image))
	})

	It("has no variables", func() {
		Expect(manifests.Render("default")).NotTo(ContainSubstring("${"))
	})

	It("keeps two replicas apart where it can, and guards one through every drain", func() {
		deployment, budget := only[appsv1.Deployment]("Deployment"), only[policyv1.PodDisruptionBudget]("PodDisruptionBudget")
		pod := deployment.Spec.Template
		Expect(deployment.Spec.Replicas).To(HaveValue(BeEquivalentTo(2)))
		Expect(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution).To(BeEmpty())
		Expect(pod.Spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution).To(ContainElement(And(
			HaveField("PodAffinityTerm.TopologyKey", corev1.LabelHostname), HaveField("PodAffinityTerm.LabelSelector", deployment.Spec.Selector))))
		Expect(budget.Spec.Selector).To(Equal(deployment.Spec.Selector))
		Expect(budget.Spec.MaxUnavailable.IntValue()).To(Equal(1))
		Expect(pod.Labels).NotTo(HaveKey(clusterv1.PodDrainLabel), "a drain that skips them ignores the budget")
	})

	It("lets no person write a profile but its editor, and the manager list Secrets only by a role of its own", func() {
		holders := func(right string) (roles []string) {
			for role, rights := range rightsByRole() {
				if slices.ContainsFunc(rights, regexp.MustCompile(right).MatchString) {
					roles = append(roles, role)
				}
			}
			return roles
		}
		const profiles = `\[(reboot.cluster.x-k8s.io|\*)\](hostprofiles|\*)$`
		Expect(holders(`^(create|update|patch|delete|deletecollection)` + profiles)).To(ConsistOf(profileEditor, namespace+"-manager"))
		Expect(holders(`^list` + profiles)).To(ContainElements(viewer, namespace+"-manager"))
		Expect(holders(`^(list|watch|patch)\[\]secrets$|\[\]configmaps$`)).To(ConsistOf(namespace + "-profile-sources"))
	})

	It("gives the operator all of the viewer's rights, and the admin all of the operator's", func() {
		rights := rightsByRole()
		Expect(rights[viewer]).To(HaveEach(MatchRegexp(`^(get|list|watch)\[`)))
		Expect(rights[operator]).To(ContainElements(rights[viewer]))
		Expect(rights[admin]).To(ContainElements(rights[operator]))
	})

	It("binds each role to the manager, gives it to Cluster API's or leaves it for people, and none with a wildcard verb", func() {
		account := only[appsv1.Deployment]("Deployment").Spec.Template.Spec.ServiceAccountName
		Expect(only[corev1.ServiceAccount]("ServiceAccount").Name).To(Equal(account))
		manager := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account}
		for _, kind := range []string{"Role", "ClusterRole"} {
			for _, role := range all[rbacv1.Role](kind) {
				Expect(role.Rules).To(HaveEach(HaveField("Verbs", Not(ContainElement("*")))))
				if role.Labels["cluster.x-k8s.io/aggregate-to-manager"] == "true" {
					Expect(role.Rules).To(HaveEach(HaveField("APIGroups", ConsistOf("reboot.cluster.x-k8s.io"))))
					continue
				}
				if slices.Contains([]string{viewer, operator, admin, profileEditor}, role.Name) {
					Expect(role.Labels).To(HaveLen(1), "it must not be aggregated")
					Expect(all[rbacv1.RoleBinding](kind + "Binding")).NotTo(ContainElement(HaveField("RoleRef.Name", role.Name)))
					continue
				}
				Expect(all[rbacv1.RoleBinding](kind + "Binding")).To(ContainElement(SatisfyAll(
					HaveField("RoleRef.Name", role.Name), HaveField("Subjects", ConsistOf(manager)))))
			}
		}
	})

	It("ties the webhooks, the Service, the certificate and the pod together", func() {
		service, cert := only[corev1.Service]("Service"), only[certificate]("Certificate")
		pod := only[appsv1.Deployment]("Deployment").Spec.Template
		Expect(labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))).To(BeTrue())
		Expect(pod.Spec.Containers[0].Ports).To(ContainElement(HaveField("Name", service.Spec.Ports[0].TargetPort.StrVal)))
		Expect(pod.Spec.Volumes).To(ContainElement(HaveField("Secret.SecretName", cert.Spec.SecretName)))
		Expect(cert.Spec.DNSNames).To(ContainElement(service.Name + "." + namespace + ".svc"))
		Expect(cert.Spec.IssuerRef.Name).To(Equal(only[metav1.PartialObjectMetadata]("Issuer").Name))

		for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
			// The two kinds agree in the fields read here.
			configuration := only[admissionregistrationv1.ValidatingWebhookConfiguration](kind)
			Expect(configuration.Annotations).To(HaveKeyWithValue("cert-manager.io/inject-ca-from", namespace+"/"+cert.Name))
			Expect(configuration.Webhooks).To(HaveEach(HaveField("ClientConfig.Service", SatisfyAll(
				HaveField("Namespace", namespace), HaveField("Name", service.Name)))))
		}
	})
})
