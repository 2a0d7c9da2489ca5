package webhooks_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// setSpec sends a spec as a person typed it, which the Go type could not always hold.
func setSpec(spec string) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": %s}`, spec))
}

var _ = Describe("A RebootPolicy", func() {
	It("is accepted with every field that the webhook reads", func(ctx SpecContext) {
		p := policy("workers")
		Expect(user.Create(ctx, p)).To(Succeed())
		Expect(user.Patch(ctx, p, setSpec(`{
			"clusterSelector": {"matchLabels": {"env": "prod"}},
			"machineSelector": {"matchExpressions": [{"key": "rack", "operator": "Exists"}]},
			"maxUnavailable": "25%",
			"detection": {"maxUptime": "1d"},
			"method": {"type": "Command", "command": ["systemctl", "reboot"]},
			"windows": [" mon-FRI  22:00-04:00 Europe/Berlin\r\n", "2nd Sat"],
			"freezes": [{"from": "2027-11-24T00:00:00Z", "until": "2027-12-01T00:00:00+01:00"}],
			"drain": {"podSelector": {"matchLabels": {"app": "db"}}},
			"hostPod": {
				"image": "registry.example.org:5000/team/reboot:v1", "imagePullSecrets": [{"name": "pull"}],
				"priorityClassName": "high", "resources": {"requests": {"cpu": "10m"}, "limits": {"cpu": 1}}
			}}`))).To(Succeed())
		Expect(warnings).To(BeEmpty())
	})

	DescribeTable("is refused, naming the field and the cure", func(ctx SpecContext, spec, path, cure string) {
		p := policy("workers")
		Expect(user.Create(ctx, p)).To(Succeed())
		Expect(user.Patch(ctx, p, setSpec(spec))).To(SatisfyAll(
			MatchError(apierrors.IsInvalid, "Invalid"), MatchError(ContainSubstring(path+":")), MatchError(ContainSubstring(cure))))
	},
		EntryDescription("%[1]s"),
		Entry(nil, `{"windows": ["Sat", "Mon 22:00-04:00 Europe/Berlim"]}`, "spec.windows[1]", "IANA"),
		Entry(nil, `{"windows": [""]}`, "spec.windows[0]", "empty"),
		Entry(nil, `{"windows": []}`, "spec.windows", "leave it out"),
		Entry(nil, `{"method": {"type": "Command"}}`, "spec.method.command", "[systemctl, reboot]"),
		Entry(nil, `{"detection": {"maxUptime": "soon"}}`, "spec.detection.maxUptime", "30d"),
		Entry(nil, `{"maxUnavailable": "150%"}`, "spec.maxUnavailable", "100%"),
		Entry(nil, `{"machineSelector": {"matchExpressions": [{"key": "rack", "operator": "In"}]}}`, "spec.machineSelector", "can't be empty"),
		Entry(nil, `{"clusterSelector": {"matchLabels": {"env": "not prod"}}}`, "spec.clusterSelector", "alphanumeric"),
		Entry(nil, `{"drain": {"podSelector": {"matchExpressions": [{"key": "app", "operator": "Is"}]}}}`, "spec.drain.podSelector", "operator"),
		Entry(nil, `{"freezes": [{"from": "2027-12-01T00:00:00Z", "until": "2027-11-24T00:00:00Z"}]}`, "spec.freezes[0]", "later than from"),
		Entry(nil, `{"freezes": [{"from": "0001-01-01T00:00:00Z", "until": "2027-11-24T00:00:00Z"}]}`, "spec.freezes[0].from", "give the time"),
		Entry(nil, `{"hostPod": {"image": "https://registry.example.org/reboot"}}`, "spec.hostPod.image", "no https://"),
		Entry(nil, `{"hostPod": {"image": "reboot:v1 "}}`, "spec.hostPod.image", "no spaces"),
		Entry(nil, `{"hostPod": {"imagePullSecrets": [{"name": "kube-system/pull"}]}}`, "spec.hostPod.imagePullSecrets[0].name", rebootv1.HostNamespace),
		Entry(nil, `{"hostPod": {"imagePullSecrets": [{}]}}`, "spec.hostPod.imagePullSecrets[0].name", "name of a Secret"),
		Entry(nil, `{"hostPod": {"priorityClassName": "High"}}`, "spec.hostPod.priorityClassName", "lower-case"),
		Entry(nil, `{"hostPod": {"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}}`, "spec.hostPod.resources.requests[cpu]", "above the limit"),
		Entry(nil, `{"hostPod": {"resources": {"limits": {"memory": "-1Mi"}}}}`, "spec.hostPod.resources.limits[memory]", "negative"),
		Entry(nil, `{"hostPod": {"resources": {"claims": [{"name": "gpu"}]}}}`, "spec.hostPod.resources.claims", "only requests and limits"),
	)

	DescribeTable("is accepted with a warning", func(ctx SpecContext, spec string, expected ...string) {
		p := policy("workers")
		Expect(user.Create(ctx, p)).To(Succeed())
		Expect(user.Patch(ctx, p, setSpec(spec))).To(Succeed())
		Expect(warnings).To(begin(expected...))
	},
		EntryDescription("%[1]s"),
		Entry(nil, `{"detection": {"maxUptime": "3m"}}`, "spec.detection.maxUptime: a Machine needs a reboot 3m0s after each boot; m means minutes"),
		Entry(nil, `{"method": {"command": ["reboot"]}}`, "spec.method.command: "),
		Entry(nil, `{"method": {"type": "Simulate", "command": ["reboot"]}}`, "spec.method.command: ", "spec.method.type: Simulate"),
	)

	// Stored, such a time would keep the manager from listing any policy.
	It("is refused with a time that the schema takes but Go cannot read", func(ctx SpecContext) {
		p := policy("workers")
		Expect(user.Create(ctx, p)).To(Succeed())
		Expect(user.Patch(ctx, p, setSpec(`{"freezes": [{"from": "2027-11-24t00:00:00z", "until": "2027-12-01T00:00:00Z"}]}`))).
			To(MatchError(ContainSubstring("2027-11-24t00:00:00z")))
	})

	It("is refused at creation with all of its faults at once", func(ctx SpecContext) {
		p := policy("workers", "Someday")
		p.Spec.HostPod = &rebootv1.HostPod{ImagePullSecrets: []corev1.LocalObjectReference{{Name: "Pull"}}}
		Expect(user.Create(ctx, p)).To(MatchError(MatchRegexp(`spec\.windows\[0\].*spec\.hostPod\.imagePullSecrets\[0\]`)))
	})

	It("needs the webhook only to be created or to have its spec changed", func(ctx SpecContext) {
		p := policy("workers", "Sat")
		Expect(user.Create(ctx, p)).To(Succeed())
		whileDown(func() {
			Expect(user.Create(ctx, policy("other"))).To(MatchError(ContainSubstring("failed calling webhook")))
			Expect(user.Patch(ctx, p, setSpec(`{"windows": ["Sun"]}`))).To(MatchError(ContainSubstring("failed calling webhook")))
			p.Labels = map[string]string{"team": "storage"}
			Expect(user.Update(ctx, p)).To(Succeed())
			p.Status.ObservedGeneration = p.Generation
			Expect(user.Status().Update(ctx, p)).To(Succeed())
			Expect(user.Delete(ctx, p)).To(Succeed())
		})
	})

	Context("beside one for Saturdays", func() {
		var saturdays *rebootv1.RebootPolicy
		onRack := func(rack string) *metav1.LabelSelector {
			return &metav1.LabelSelector{MatchLabels: map[string]string{"rack": rack}}
		}

		BeforeEach(func(ctx SpecContext) {
			Expect(user.Create(ctx, cluster())).To(Succeed())
			for _, rack := range []string{"a", "b"} {
				m := machine("w-" + rack)
				m.Labels = onRack(rack).MatchLabels
				Expect(user.Create(ctx, m)).To(Succeed())
			}
			saturdays = policy("saturdays", "Sat")
			saturdays.Spec.MachineSelector = onRack("b")
			Expect(user.Create(ctx, saturdays)).To(Succeed())
		})

		It("is accepted with a warning if they share a Machine and no time", func(ctx SpecContext) {
			Expect(user.Create(ctx, policy("sundays", "Sun"))).To(Succeed())
			Expect(warnings).To(ConsistOf(MatchRegexp("never overlap .*RebootPolicy saturdays.* w-b")))
		})

		It("gets no warning if they share some time, or no Machine", func(ctx SpecContext) {
			otherRack, otherCluster := policy("other-rack", "Sun"), policy("other-cluster", "Sun")
			otherRack.Spec.MachineSelector, otherCluster.Spec.ClusterSelector = onRack("a"), onRack("a")
			for _, p := range []*rebootv1.RebootPolicy{otherRack, otherCluster, policy("always"), policy("tokyo", "Sun 00:00-06:00 Asia/Tokyo")} {
				Expect(user.Create(ctx, p, client.DryRunAll)).To(Succeed())
			}
			Expect(warnings).To(BeEmpty())
		})

		It("is not compared with its own earlier windows", func(ctx SpecContext) {
			Expect(user.Patch(ctx, saturdays, setSpec(`{"windows": ["Sun"]}`))).To(Succeed())
			Expect(warnings).To(BeEmpty())
		})
	})
})
