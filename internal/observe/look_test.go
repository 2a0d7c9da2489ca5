package observe

import (
	"strconv"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestObserve(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Observe")
}

var _ = It("keeps 50,000 pods of a cluster, and refuses more", func() {
	l := &look{pods: map[types.UID]corev1.Pod{}}
	keep := func(i int) error {
		return l.keep([]corev1.Pod{{ObjectMeta: metav1.ObjectMeta{UID: types.UID(strconv.Itoa(i))}, Spec: corev1.PodSpec{NodeName: "w1"}}})
	}
	for i := range 50000 {
		Expect(keep(i)).To(Succeed())
	}
	Expect(keep(50000)).To(MatchError(ContainSubstring("more than 50000 pods")))
})
