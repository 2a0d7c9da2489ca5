package replace_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/replace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = It("Recall takes back only a hand-over that the Cluster notes", func() {
	cluster, machine := &clusterv1.Cluster{}, &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "cp-0"}}
	machine.Status.Conditions = []metav1.Condition{
		{Type: clusterv1.MachineHealthCheckSucceededCondition, Status: metav1.ConditionFalse, Reason: "RebootFailed"},
		{Type: clusterv1.MachineOwnerRemediatedCondition, Status: metav1.ConditionFalse},
	}
	replace.Recall(cluster, machine)
	Expect(machine.Status.Conditions).To(HaveLen(2))
	stored.NoteReplacement(cluster, machine.Name, stored.Replacement{HandedOver: true})
	replace.Recall(cluster, machine)
	Expect(machine.Status.Conditions).To(BeEmpty())
})
