package lifecycle_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = DescribeTable("A reboot pod", func(record string, arrange func(*world), deleted bool) {
	w := newWorld(Default)
	arrange(w)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: lifecycle.PodName(record, "w1"), Annotations: stored.Order{Reboot: record}.Annotations()}}
	stray, found := lifecycle.StrayOf(w.objects(), pod)
	Expect(found && stray.Unwanted(w.machine, w.node)).To(Equal(deleted))
},
	Entry("is deleted if it lands after its record has gone", "gone", func(*world) {}, true),
	Entry("even while another request has the Machine", "gone", func(w *world) { w.runUntil(draining) }, true),
	Entry("is left to its record", "request", func(*world) {}, false),
	Entry("is left to the stand-in that the Machine's marks call for", "gone", func(w *world) { marks.Grant(w.machine, "gone") }, false),
	Entry("or the Node's", "gone", func(w *world) { marks.Cordon(w.node, "gone") }, false),
	Entry("stays while its Cluster is paused, since the record may be moving", "gone", (*world).pause, false),
)
