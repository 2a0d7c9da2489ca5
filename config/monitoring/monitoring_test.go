// Package monitoring_test checks the alerts with promtool, and that the manifests fit the manager's. The dashboard
// and the scrape are tested on the lab, in e2e.
package monitoring_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/programs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/components"
)

const rulesFile, testsFile = "alerts.yaml", "testdata/alerts_test.yaml"

func TestMonitoring(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Monitoring")
}

func read(path string) []byte {
	GinkgoHelper()
	content, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return content
}

func render(dir string) resmap.ResMap {
	GinkgoHelper()
	resources, err := components.Kustomize(dir)
	Expect(err).NotTo(HaveOccurred())
	return resources
}

// only decodes the one object of a kind.
func only[T any](resources resmap.ResMap, kind string) (object T) {
	GinkgoHelper()
	var found [][]byte
	for _, resource := range resources.Resources() {
		if resource.GetKind() == kind {
			found = append(found, []byte(resource.MustYaml()))
		}
	}
	Expect(found).To(HaveLen(1), kind)
	Expect(yaml.Unmarshal(found[0], &object)).To(Succeed())
	return object
}

func alertNames() (names []string) {
	GinkgoHelper()
	var file struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	Expect(yaml.Unmarshal(read(rulesFile), &file)).To(Succeed())
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			names = append(names, rule.Alert)
		}
	}
	Expect(names).NotTo(BeEmpty())
	return names
}

var _ = Describe("The alerts", func() {
	DescribeTable("pass promtool",
		func(ctx SpecContext, args ...string) {
			paths, err := programs.Find(ctx, GinkgoWriter, programs.Promtool)
			Expect(err).NotTo(HaveOccurred())
			output, err := exec.CommandContext(ctx, paths[programs.Promtool], args...).CombinedOutput()
			Expect(err).NotTo(HaveOccurred(), string(output))
		},
		Entry("check rules", "check", "rules", rulesFile),
		Entry("test rules", "test", "rules", testsFile),
	)

	It("each have a test in which they fire, and one in which they do not", func() {
		var file struct {
			Tests []struct {
				Cases []struct {
					Alertname string
					Alerts    []struct{} `json:"exp_alerts"`
				} `json:"alert_rule_test"`
			}
		}
		Expect(yaml.Unmarshal(read(testsFile), &file)).To(Succeed())
		tested := map[bool][]string{}
		for _, test := range file.Tests {
			for _, c := range test.Cases {
				tested[len(c.Alerts) > 0] = append(tested[len(c.Alerts) > 0], c.Alertname)
			}
		}
		Expect(tested[true]).To(ContainElements(alertNames()), "those that fire")
		Expect(tested[false]).To(ContainElements(alertNames()), "those that do not")
	})

	It("each have a row in the manual", func() {
		for _, name := range alertNames() {
			Expect(string(read("../../docs/monitoring.md"))).To(ContainSubstring("| `" + name + "` |"))
		}
	})

	It("are the same in the PrometheusRule", func() {
		rule := only[struct{ Spec json.RawMessage }](render("."), "PrometheusRule")
		Expect([]byte(rule.Spec)).To(MatchYAML(read(rulesFile)), "run hack/prometheusrule.sh")
	})
})

var _ = Describe("The manifests", func() {
	It("lead from the ServiceMonitor to the manager's metrics port", func() {
		ours := render(".")
		service, manager := only[corev1.Service](ours, "Service"), only[appsv1.Deployment](render("../default"), "Deployment")
		monitor := only[struct {
			Metadata metav1.ObjectMeta
			Spec     struct {
				Selector  metav1.LabelSelector
				Endpoints []struct{ Port string }
			}
		}](ours, "ServiceMonitor")

		Expect([]string{monitor.Metadata.Namespace, service.Namespace}).To(HaveEach(manager.Namespace))
		Expect(monitor.Spec.Selector.MatchLabels).To(matchLabels(service.Labels))
		Expect(service.Spec.Selector).To(matchLabels(manager.Spec.Template.Labels))
		Expect(monitor.Spec.Endpoints).To(ConsistOf(HaveField("Port", service.Spec.Ports[0].Name)))
		Expect(manager.Spec.Template.Spec.Containers[0].Ports).To(ContainElement(HaveField("Name", service.Spec.Ports[0].TargetPort.StrVal)))
	})

	It("hand the dashboard to Grafana's sidecar", func() {
		found := only[corev1.ConfigMap](render("."), "ConfigMap")
		Expect(found.Labels).To(HaveKeyWithValue("grafana_dashboard", "1"))
		Expect(found.Data).To(HaveKeyWithValue(HaveSuffix(".json"), MatchJSON(read("dashboard.json"))))
	})
})

// matchLabels matches a selector that is not empty, and selects an object with these labels.
func matchLabels(have labels.Set) OmegaMatcher {
	return And(Not(BeEmpty()), Satisfy(func(selector map[string]string) bool { return labels.SelectorFromSet(selector).Matches(have) }))
}
