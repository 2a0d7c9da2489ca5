package locked_test

import (
	"errors"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
)

func TestLocked(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Locked")
}

var _ = Describe("Versions", func() {
	node := func(uid types.UID, version string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{UID: uid, ResourceVersion: version}}
	}

	var versions *locked.Versions
	var writes int
	write := func(uid types.UID, from, to string, answer error) error {
		return versions.Replace(node(uid, from), node(uid, to), func(client.Patch) error { writes++; return answer })
	}
	BeforeEach(func() { versions, writes = &locked.Versions{}, 0 })

	It("sends no second write locked on a version that the first has replaced", func() {
		Expect(write("a", "1", "2", nil)).To(Succeed())
		Expect(write("a", "1", "3", nil)).To(MatchError(apierrors.IsConflict, "IsConflict"))
		Expect(write("a", "2", "3", nil)).To(Succeed())
		Expect(write("b", "1", "2", nil)).To(Succeed())
		Expect(writes).To(Equal(3))
	})

	It("knows of no replacement after a write that failed, or changed nothing", func() {
		failure := errors.New("no answer")
		Expect(write("a", "1", "2", failure)).To(MatchError(failure))
		Expect(write("a", "1", "1", nil)).To(Succeed())
		Expect(versions.Replaced(node("a", "1"))).To(BeFalse())
	})
})
