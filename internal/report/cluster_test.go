package report_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
)

var _ = It("A Cluster has a condition only while kured may run, which its lock does not change", func() {
	others := []metav1.Condition{{Type: "Available"}}
	running, unseen := kured.Found{DaemonSets: []string{"ops/kured"}}, kured.Found{Unseen: "refused"}
	unchanged := func(have []metav1.Condition, found kured.Found) bool {
		_, changed := report.Cluster(have, found, 2)
		return !changed
	}
	Expect(unchanged(others, kured.Found{})).To(BeTrue())
	Expect(unchanged(others, unseen)).To(BeTrue())

	conditions, _ := report.Cluster(others, running, 1)
	Expect(conditions).To(HaveExactElements(others[0], And(HaveField("Status", metav1.ConditionFalse), HaveField("Message", ContainSubstring("ops/kured")))))
	running.Holders = []kured.Holder{{Node: "a"}}
	Expect(unchanged(conditions, running)).To(BeTrue())

	conditions, _ = report.Cluster(conditions, unseen, 1)
	Expect(conditions).To(HaveExactElements(others[0], HaveField("Status", metav1.ConditionUnknown)))
	conditions, _ = report.Cluster(conditions, kured.Found{}, 1)
	Expect(conditions).To(Equal(others))
})
