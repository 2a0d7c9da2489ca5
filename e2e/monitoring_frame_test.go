package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus/prometheustest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/components"
)

const monitoringDir = "../config/monitoring"

// monitoredEndpoint is the part of a ServiceMonitor that says how to scrape.
type monitoredEndpoint struct {
	Scheme        string
	HonorLabels   bool
	TLSConfig     struct{ InsecureSkipVerify bool }
	Authorization struct{ Credentials corev1.SecretKeySelector }
}

// installMonitoring applies config/monitoring for the length of the spec, but for the Prometheus Operator's kinds.
func installMonitoring() monitoredEndpoint {
	GinkgoHelper()
	resources, err := components.Kustomize(monitoringDir)
	Expect(err).NotTo(HaveOccurred())
	management := theLab.Management.Client
	var monitor struct {
		Spec struct{ Endpoints []monitoredEndpoint }
	}
	for _, resource := range resources.Resources() {
		text := []byte(resource.MustYaml())
		switch resource.GetKind() {
		case "PrometheusRule":
		case "ServiceMonitor":
			Expect(yaml.Unmarshal(text, &monitor)).To(Succeed())
		default:
			decoded, _, err := serializer.NewCodecFactory(management.Scheme(), serializer.EnableStrict).UniversalDeserializer().Decode(text, nil, nil)
			Expect(err).NotTo(HaveOccurred())
			object, _ := decoded.(client.Object)
			Expect(management.Create(ctx, object)).To(Succeed())
			DeferCleanup(func() { Expect(management.Delete(ctx, object)).To(Succeed()) })
		}
	}
	Expect(monitor.Spec.Endpoints).To(HaveLen(1))
	return monitor.Spec.Endpoints[0]
}

// token stands in for the controller that would fill the endpoint's Secret, which the lab does not run.
func (e monitoredEndpoint) token() string {
	GinkgoHelper()
	secret := &corev1.Secret{}
	Expect(theLab.Management.Client.Get(ctx, client.ObjectKey{Namespace: theLab.Manager.Namespace, Name: e.Authorization.Credentials.Name}, secret)).To(Succeed())
	Expect(secret.Type).To(Equal(corev1.SecretTypeServiceAccountToken))
	Expect(e.Authorization.Credentials.Key).To(Equal(corev1.ServiceAccountTokenKey))
	return tokenFor(secret.Namespace, secret.Annotations[corev1.ServiceAccountNameKey])
}

// monitor is a real Prometheus that scrapes the manager and runs the shipped alerts.
type monitor struct{ promv1.API }

func startMonitor() monitor {
	GinkgoHelper()
	endpoint := installMonitoring()
	// The operator gives every target the label namespace, and many sites add cluster.
	job := fmt.Sprintf(`{job_name: manager, scheme: %s, honor_labels: %t, tls_config: {insecure_skip_verify: %t}, authorization: {credentials: %q}, `+
		`static_configs: [{targets: [%q], labels: {namespace: %s, cluster: management}}]}`,
		endpoint.Scheme, endpoint.HonorLabels, endpoint.TLSConfig.InsecureSkipVerify, endpoint.token(), theLab.Manager.DiagnosticsAddress, theLab.Manager.Namespace)
	alerts, err := filepath.Abs(filepath.Join(monitoringDir, "alerts.yaml"))
	Expect(err).NotTo(HaveOccurred())
	server := prometheustest.Start(ctx, prometheus.Spec{Jobs: []string{job}, RuleFiles: []string{alerts}})
	connection, err := api.NewClient(api.Config{Address: "http://" + server.Address})
	Expect(err).NotTo(HaveOccurred())
	return monitor{promv1.NewAPI(connection)}
}

// readings are values by their legends.
type readings = map[string]float64

var legendLabel = regexp.MustCompile(`{{\w+}}`)

// ask runs a query, and names each value as Grafana would by the legend. That must tell them all apart.
func (m monitor) ask(query, legend string) (readings, error) {
	value, _, err := m.Query(ctx, query, time.Now())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", query, err)
	}
	vector, _ := value.(model.Vector)
	found := readings{}
	for _, sample := range vector {
		name := legendLabel.ReplaceAllStringFunc(legend, func(label string) string {
			value, has := sample.Metric[model.LabelName(strings.Trim(label, "{}"))]
			if !has {
				err = fmt.Errorf("%s has no label %s", query, label)
			}
			return string(value)
		})
		if _, twice := found[name]; twice || math.IsNaN(float64(sample.Value)) {
			return nil, fmt.Errorf("%s gives %q twice, or no number for it: %s", query, name, vector)
		}
		found[name] = float64(sample.Value)
	}
	return found, err
}

// dashboard is the part of Grafana's model that holds queries.
type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
}

// openDashboard fills in the variables as for a viewer who has chosen a namespace and all its Clusters.
func openDashboard(namespace string) (d dashboard) {
	GinkgoHelper()
	text := strings.NewReplacer("$namespace", namespace, "$cluster", ".+", "$__range", "1h", "$__interval", "5m").Replace(monitoringFile("dashboard.json"))
	Expect(json.Unmarshal([]byte(text), &d)).To(Succeed())
	return d
}

func monitoringFile(name string) string {
	GinkgoHelper()
	content, err := os.ReadFile(filepath.Join(monitoringDir, name))
	Expect(err).NotTo(HaveOccurred())
	return string(content)
}

// panels returns what each shows, by its title. Every query must give something.
func (m monitor) panels(g Gomega, d dashboard) map[string]readings {
	shown := map[string]readings{}
	for _, panel := range d.Panels {
		shown[panel.Title] = readings{}
		g.Expect(panel.Targets).NotTo(BeEmpty(), panel.Title)
		for _, target := range panel.Targets {
			found, err := m.ask(target.Expr, target.LegendFormat)
			g.Expect(found, err).NotTo(BeEmpty(), "%s: %s", panel.Title, target.Expr)
			maps.Copy(shown[panel.Title], found)
		}
	}
	return shown
}

// choices returns what each variable that has a query offers. Grafana turns label_values into this call.
func (m monitor) choices(d dashboard) map[string]model.LabelValues {
	GinkgoHelper()
	offered := map[string]model.LabelValues{}
	for _, variable := range d.Templating.List {
		if variable.Type != "query" {
			continue
		}
		call := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query)
		Expect(call).NotTo(BeEmpty(), variable.Query)
		values, _, err := m.LabelValues(ctx, call[2], call[1:2], time.Now().Add(-time.Hour), time.Now())
		Expect(err).NotTo(HaveOccurred())
		offered[variable.Name] = values
	}
	return offered
}
