package convert_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured/convert"
)

func TestConvert(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Convert")
}

var now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// setup is a kured that runs on every Node.
type setup struct {
	ds      appsv1.DaemonSet
	sources kured.Sources
}

func with(args ...string) *setup {
	s := &setup{ds: appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "kured"}}}
	s.ds.Spec.Template.Spec = corev1.PodSpec{
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		Containers:  []corev1.Container{{Name: "kured", Image: "example.invalid/kured:1.23.0", Args: args}},
	}
	return s
}

// pod and container set fields, from YAML.
func (s *setup) pod(fields string) *setup {
	if strings.Contains(fields, "tolerations") {
		s.ds.Spec.Template.Spec.Tolerations = nil
	}
	Expect(yaml.UnmarshalStrict([]byte(fields), &s.ds.Spec.Template.Spec)).To(Succeed())
	return s
}

func (s *setup) container(fields string) *setup {
	Expect(yaml.UnmarshalStrict([]byte(fields), &s.ds.Spec.Template.Spec.Containers[0])).To(Succeed())
	return s
}

func (s *setup) try() (convert.Result, error) {
	return convert.DaemonSet(&s.ds, convert.Options{Sources: s.sources, Secret: "receiver", Now: now})
}

func (s *setup) result() convert.Result {
	GinkgoHelper()
	result, err := s.try()
	Expect(err).NotTo(HaveOccurred())
	return result
}

func (s *setup) refusal() error {
	_, err := s.try()
	return err
}

func notesOf(r convert.Result) string {
	return strings.Join(slices.Concat(r.NoEqual, r.Differs, r.ToDo), "\n")
}

func note(phrase string) OmegaMatcher { return WithTransform(notesOf, ContainSubstring(phrase)) }

func because(phrase string) OmegaMatcher { return MatchError(ContainSubstring(phrase)) }

func openOn(windows ...string) OmegaMatcher { return HaveField("Spec.Windows", Equal(windows)) }

func asYAML[T any](value T) []byte {
	text, err := yaml.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return text
}
