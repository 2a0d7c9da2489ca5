package metrics_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metrics"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var (
	// now is a Monday.
	now  = time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)
	demo = types.NamespacedName{Namespace: "prod", Name: "demo"}

	registry *prometheus.Registry
	fleet    *metrics.Fleet
)

func TestMetrics(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Metrics")
}

var _ = BeforeEach(func() {
	var err error
	registry = prometheus.NewPedanticRegistry()
	fleet, err = metrics.Register(registry)
	Expect(err).NotTo(HaveOccurred())
})

// series are values by their further labels, joined with spaces.
type series = map[string]float64

// all returns the series of a metric for the Cluster demo. A histogram's value is its sum.
func all(name string) series {
	GinkgoHelper()
	families, err := registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	found := series{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var further []string
			ours := family.GetName() == "capi_reboot_"+name
			for _, label := range metric.GetLabel() {
				switch label.GetName() {
				case "namespace":
					ours = ours && label.GetValue() == demo.Namespace
				case "cluster":
					ours = ours && label.GetValue() == demo.Name
				default:
					further = append(further, label.GetValue())
				}
			}
			if ours {
				found[strings.Join(further, " ")] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + metric.GetHistogram().GetSampleSum()
			}
		}
	}
	return found
}

// nonZero is all without the series at zero.
func nonZero(name string) series {
	GinkgoHelper()
	found := all(name)
	for labels, value := range found {
		if value == 0 {
			delete(found, labels)
		}
	}
	return found
}

func ago(d time.Duration) time.Time { return now.Add(-d) }

func seconds(at time.Time) float64 { return float64(at.Unix()) }

// clusterOf returns the Cluster demo with healthy Machines m0, m1 and so on.
func clusterOf(size int) admission.Objects {
	o := admission.Objects{Cluster: &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: demo.Namespace, Name: demo.Name}}}
	for i := range size {
		machine := clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("m", i), CreationTimestamp: metav1.NewTime(now.AddDate(-1, 0, 0))}}
		machine.Status.NodeInfo = &corev1.NodeSystemInfo{BootID: "boot", OperatingSystem: "linux"}
		machine.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineAvailableCondition, Status: metav1.ConditionTrue}}
		o.Machines = append(o.Machines, machine)
	}
	return o
}

func recordOf(machine string, phase rebootv1.Phase, progress stored.Progress) *rebootv1.MachineReboot {
	record := &rebootv1.MachineReboot{
		ObjectMeta: metav1.ObjectMeta{Name: machine + "-" + string(phase), CreationTimestamp: metav1.NewTime(now)},
		Spec:       rebootv1.MachineRebootSpec{MachineName: machine, BootID: "boot"},
	}
	lifecycle.SetPhase(record, phase)
	progress.WriteTo(record)
	return record
}

func observe(o admission.Objects) time.Time { return fleet.Observe(o, admission.Decide(o, now)) }
