package rolling_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rolling"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("The beginning of a pass", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default, 2, 1, spec{UntilKernel: "9.9"}) })

	It("takes no slot of the fleet while the cluster does not answer", func() {
		w.Unreachable = true
		Expect(w.rest()).To(says("Pending ClusterUnreachable", "demo"))
	})

	It("is not set loose by the loss of a policy while it was queued", func() {
		w.Policies[0].Name, w.ahead = "nights", "another goes first"
		w.rest()
		policies := w.Policies
		w.Policies, w.ahead = nil, ""
		Expect(w.rest()).To(says("Pending PolicyRemoved", "nights"))
		w.Policies = policies
		Expect(w.rest()).To(HavePrefix("Running"))
	})

	It("asks for nothing if its time is lost, until that is noted anew", func() {
		w.pass().Labels = map[string]string{rebootv1.PhaseLabel: "Running"}
		Expect(admission.Decide(w.Objects, w.now).Requests).To(BeEmpty())
		*w.pass() = *rolling.Adopt(w.pass(), w.Cluster, w.now)
		Expect(w.state().StartedAt).To(Equal(w.now))
		Expect(admission.Decide(w.Objects, w.now).Requests).To(HaveLen(2))
	})

	It("does not come again for a finished pass whose label is edited", func() {
		w.rest()
		w.pass().Status.Phase, w.Reboots = rebootv1.RollingFailed, nil
		Expect(admission.Decide(w.Objects, w.now).Requests).To(BeEmpty())
	})

	It("does not wait for passes that cannot reach their clusters, unless one may still go on", func() {
		passes := queue("a Running c Cluster c", "b Pending d Cluster d", "c Pending e Cluster e")
		for i := range 2 {
			passes[i].Status.Conditions = []metav1.Condition{{Type: rebootv1.ReadyCondition, Reason: rebootv1.ClusterUnreachableReason}}
		}
		Expect(rolling.TurnOf(&passes[2], passes, 1, start).Ahead).To(HaveSuffix("running in this namespace: a"))
		stored.Pass{Ending: rebootv1.RollingCancelled}.WriteTo(&passes[0])
		Expect(rolling.TurnOf(&passes[2], passes, 1, start)).To(BeZero())
	})
})
