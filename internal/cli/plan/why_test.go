package plan_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/plan"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

func TestPlan(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Plan")
}

const objects = `---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: prod}, spec: {
  controlPlaneRef: {kind: KubeadmControlPlane, name: cp},
  topology: {classRef: {name: metal}, controlPlane: {metadata: {annotations: {reboot.cluster.x-k8s.io/hold: audit}}}}}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: cp1, labels: {cluster.x-k8s.io/control-plane: ""}},
  spec: {clusterName: prod}, status: {nodeRef: {name: cp1}}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: w1}, spec: {clusterName: prod}, status: {nodeRef: {name: w1}}}
---
{apiVersion: reboot.cluster.x-k8s.io/v1alpha1, kind: RebootPolicy, metadata: {name: gated}, spec: {gates: {pods: [{selector: {}}]}}}`

var _ = Describe("An explanation with neither the Nodes nor the control plane read", func() {
	now := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	var cluster *plan.Cluster
	BeforeEach(func() {
		set, err := manifest.Read([]manifest.File{{Name: "objects", Data: []byte(objects)}}, "shop")
		Expect(err).NotTo(HaveOccurred())
		cluster = plan.Split(set)[0]
		cluster.Live, cluster.NoNodes = true, "no right"
	})

	It("does not pass the checks that need more, and only those", func() {
		var unjudged []string
		for _, check := range cluster.Explain("w1", now).Checks {
			if check.Result == plan.NotChecked {
				unjudged = append(unjudged, check.Name)
			}
		}
		Expect(unjudged).To(ConsistOf("hold", "cluster is reachable", "machine is ready", "gates", "drain", "budget", "limits of the fleet"))
	})

	It("shows the hold that the topology puts on the control plane", func() {
		Expect(cluster.Explain("cp1", now).Restrictions).To(ContainElement(rules.Entry{Name: rebootv1.HoldAnnotation, Value: "audit", Origin: "the control plane"}))
		Expect(cluster.Holds(health.InControlPlane, now)).To(ConsistOf("Held by the annotation on the control plane: audit"))
	})
})
