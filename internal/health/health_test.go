package health_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func nodeWith(conditions ...corev1.NodeCondition) *corev1.Node {
	return &corev1.Node{Status: corev1.NodeStatus{Conditions: conditions}}
}

// failing returns a Machine on which these conditions turned False at noon.
func failing(kinds ...string) *clusterv1.Machine {
	machine := &clusterv1.Machine{}
	for _, kind := range kinds {
		machine.Status.Conditions = append(machine.Status.Conditions, metav1.Condition{Type: kind, Status: "False", LastTransitionTime: metav1.NewTime(noon)})
	}
	return machine
}

var _ = DescribeTable("A Node is Ready", func(node *corev1.Node, ready bool) {
	Expect(health.NodeReady(node)).To(Equal(ready))
},
	Entry("if it says so", nodeWith(corev1.NodeCondition{Type: "DiskPressure", Status: "False"}, corev1.NodeCondition{Type: "Ready", Status: "True"}), true),
	Entry("not if that is unknown", nodeWith(corev1.NodeCondition{Type: "Ready", Status: "Unknown"}), false),
	Entry("not by another condition", nodeWith(corev1.NodeCondition{Type: "DiskPressure", Status: "True"}), false),
	Entry("not if it is missing", nil, false),
)

var _ = Describe("A Node's heartbeat", func() {
	It("is that of Ready, in UTC", func() {
		Expect(health.Heartbeat(nodeWith(
			corev1.NodeCondition{Type: "KernelDeadlock", LastHeartbeatTime: metav1.NewTime(noon.Add(time.Hour))},
			corev1.NodeCondition{Type: "Ready", LastHeartbeatTime: metav1.NewTime(noon.In(time.FixedZone("", 3600)))},
		))).To(Equal(noon))
	})

	It("is zero if the Node is missing", func() {
		Expect(health.Heartbeat(nil)).To(BeZero())
	})
})

var _ = DescribeTable("A Machine is being remediated", func(machine *clusterv1.Machine, remediated bool) {
	Expect(health.BeingRemediated(machine)).To(Equal(remediated))
},
	Entry("by its owner", failing("HealthCheckSucceeded", "OwnerRemediated"), true),
	Entry("externally", failing("HealthCheckSucceeded", "ExternallyRemediated"), true),
	Entry("at a person's wish", &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{clusterv1.RemediateMachineAnnotation: ""}}}, true),
	Entry("not while it is only unhealthy", failing("HealthCheckSucceeded"), false),
	Entry("not by a condition that outlasted the sickness", failing("ExternallyRemediated"), false),
)

var _ = DescribeTable("A health check has marked a Machine", func(machine *clusterv1.Machine, since time.Time, marked bool) {
	Expect(health.MarkedSince(machine, since)).To(Equal(marked))
},
	Entry("since an earlier time", failing("HealthCheckSucceeded"), noon.Add(-time.Second), true),
	Entry("within the same second, which is all that a condition records", failing("HealthCheckSucceeded"), noon.Add(900*time.Millisecond), true),
	Entry("not since a later time", failing("HealthCheckSucceeded"), noon.Add(time.Second), false),
	Entry("not by another condition", failing("Ready"), noon, false),
)

var _ = DescribeTable("A sick Machine", func(machine *clusterv1.Machine, replaced, external bool) {
	Expect(health.BeingReplaced(machine)).To(Equal(replaced))
	Expect(health.AwaitsExternalRemediation(machine)).To(Equal(external))
},
	Entry("is replaced by its owner", failing("HealthCheckSucceeded", "OwnerRemediated"), true, false),
	Entry("is replaced by the manager", &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"reboot.cluster.x-k8s.io/replace": ""}}}, true, false),
	Entry("awaits a remediation template", failing("HealthCheckSucceeded", "ExternallyRemediated"), false, true),
	Entry("is neither once it has recovered", failing("OwnerRemediated", "ExternallyRemediated"), false, false),
)

var _ = DescribeTable("A kubelet is silent", func(node *corev1.Node, silent bool) {
	Expect(health.KubeletSilent(node)).To(Equal(silent))
},
	Entry("if Ready is unknown", nodeWith(corev1.NodeCondition{Type: "Ready", Status: "Unknown"}), true),
	Entry("if the Node is missing", nil, true),
	Entry("not if it says that it is not Ready", nodeWith(corev1.NodeCondition{Type: "Ready", Status: "False"}), false),
	Entry("not if it is Ready", nodeWith(corev1.NodeCondition{Type: "Ready", Status: "True"}), false),
)

var _ = DescribeTable("A sick component", func(machine *clusterv1.Machine, want string) {
	Expect(health.SickComponent(machine)).To(Equal(want))
},
	Entry("is named", failing("Ready", "SchedulerPodHealthy"), "SchedulerPodHealthy is False"),
	Entry("is none if the provider reports none", failing("Ready"), ""),
)

var _ = DescribeTable("A pod", func(phase corev1.PodPhase, status corev1.ConditionStatus, ready, finished bool) {
	pod := &corev1.Pod{Status: corev1.PodStatus{Phase: phase, Conditions: []corev1.PodCondition{{Type: "PodScheduled", Status: "True"}, {Type: "Ready", Status: status}}}}
	Expect(health.PodReady(pod)).To(Equal(ready))
	Expect(health.PodFinished(pod)).To(Equal(finished))
},
	Entry("that serves", corev1.PodRunning, corev1.ConditionTrue, true, false),
	Entry("that is starting", corev1.PodPending, corev1.ConditionFalse, false, false),
	Entry("that has succeeded", corev1.PodSucceeded, corev1.ConditionFalse, false, true),
	Entry("that has failed", corev1.PodFailed, corev1.ConditionFalse, false, true),
)

var _ = It("A typed name matches in any letter case and with spaces around it, but not in part", func() {
	Expect(health.SameName("StorageReady", " storageREADY\r\n")).To(BeTrue())
	Expect(health.SameName("StorageReady", "Storage")).To(BeFalse())
})

var _ = Describe("What a Machine's Node shows", func() {
	var (
		machine *clusterv1.Machine
		node    *corev1.Node
	)
	BeforeEach(func() {
		machine, node = &clusterv1.Machine{}, nodeWith(corev1.NodeCondition{Type: "Ready", Status: "True", LastTransitionTime: metav1.NewTime(noon)})
	})

	It("goes before the Machine's age and its copy of the facts", func() {
		Expect(health.NodeInfo(machine, nil)).To(HaveValue(BeZero()))
		machine.CreationTimestamp, node.CreationTimestamp = metav1.NewTime(noon.Add(time.Hour)), metav1.NewTime(noon)
		machine.Status.NodeInfo, node.Status.NodeInfo.BootID = &corev1.NodeSystemInfo{BootID: "old"}, "new"
		Expect(health.Joined(machine, node)).To(Equal(noon))
		Expect(health.Joined(machine, nil)).To(Equal(noon.Add(time.Hour)))
		Expect(health.NodeInfo(machine, node).BootID).To(Equal("new"))
		Expect(health.NodeInfo(machine, nil).BootID).To(Equal("old"))
	})

	It("says since when it is Ready, only while it is", func() {
		Expect(health.ReadySince(node)).To(Equal(noon))
		node.Status.Conditions[0].Status = "False"
		Expect(health.ReadySince(node)).To(BeZero())
		Expect(health.ReadySince(nil)).To(BeZero())
	})

	DescribeTable("names a system that is not Linux", func(reported, label, want string) {
		node.Status.NodeInfo.OperatingSystem, node.Labels = reported, map[string]string{corev1.LabelOSStable: label}
		Expect(health.ForeignSystem(machine, node)).To(Equal(want))
	}, EntryDescription("%q labelled %q: %q"),
		Entry(nil, "linux", "linux", ""),
		Entry(nil, "Linux", "", ""),
		Entry(nil, "", "", ""),
		Entry(nil, "windows", "linux", "windows"),
		Entry(nil, "", "windows", "windows"),
	)
})
