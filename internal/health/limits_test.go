package health_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
)

var _ = It("takes a Node's times as not given beyond the year 9999, which no annotation could hold", func() {
	readyAt := func(at time.Time) *corev1.Node {
		return &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.NewTime(at), LastTransitionTime: metav1.NewTime(at)},
		}}}
	}
	last := time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	Expect([]time.Time{health.Heartbeat(readyAt(last)), health.ReadySince(readyAt(last))}).To(HaveEach(last))
	beyond := readyAt(last.Add(time.Second))
	Expect([]time.Time{health.Heartbeat(beyond), health.ReadySince(beyond)}).To(HaveEach(BeZero()))
})
