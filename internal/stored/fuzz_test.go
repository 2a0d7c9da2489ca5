package stored_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// rewrites each read one annotation and, if it can be read, write it back. All that is read is written again sooner or
// later, and a value that cannot be would stop the manager.
var rewrites = map[string]func(*metav1.ObjectMeta){
	rebootv1.ProgressAnnotation:     rewriting(func(m metav1.ObjectMeta) *rebootv1.MachineReboot { return &rebootv1.MachineReboot{ObjectMeta: m} }, stored.ProgressOf),
	rebootv1.PassAnnotation:         rewriting(func(m metav1.ObjectMeta) *rebootv1.RollingReboot { return &rebootv1.RollingReboot{ObjectMeta: m} }, stored.PassOf),
	rebootv1.RolloutAnnotation:      rewriting(func(m metav1.ObjectMeta) *rebootv1.HostProfile { return &rebootv1.HostProfile{ObjectMeta: m} }, stored.RolloutOf),
	rebootv1.LastBootAnnotation:     rewriting(machineWith, stored.LastBootOf),
	rebootv1.HostProfileAnnotation:  rewriting(machineWith, stored.HostStateOf),
	rebootv1.RemediationsAnnotation: rewriting(machineWith, stored.RemediationsOf),
	rebootv1.DetectionAnnotation:    rewriting(machineWith, lenient(stored.DetectionOf)),
	rebootv1.BorrowedAnnotation:     rewriting(nodeWith, lenient(stored.BorrowedOf)),
	rebootv1.ProfileMarksAnnotation: rewriting(nodeWith, lenient(stored.ProfileMarksOf)),
	rebootv1.OrderAnnotation:        func(m *metav1.ObjectMeta) { stored.OrderOf(m).WriteTo(m) },
	rebootv1.HookAnnotation:         func(m *metav1.ObjectMeta) { stored.HookJobOf(m).WriteTo(m) },
	rebootv1.ProbeAnnotation:        func(m *metav1.ObjectMeta) { m.Annotations = stored.ProbeOf(&corev1.Pod{ObjectMeta: *m}).Annotations() },
	rebootv1.ProfileJobAnnotation: func(m *metav1.ObjectMeta) {
		m.Annotations = stored.ProfileJobOf(&corev1.Pod{ObjectMeta: *m}).Annotations()
	},
	rebootv1.FailuresAnnotation: func(m *metav1.ObjectMeta) {
		stored.AddFailure(&clusterv1.Cluster{ObjectMeta: *m}, "md-0", stored.Failure{Machine: "w1"})
	},
	rebootv1.ReplacingAnnotation: func(m *metav1.ObjectMeta) {
		stored.NoteReplacement(&clusterv1.Cluster{ObjectMeta: *m}, "w1", stored.Replacement{})
	},
}

func machineWith(m metav1.ObjectMeta) *clusterv1.Machine { return &clusterv1.Machine{ObjectMeta: m} }
func nodeWith(m metav1.ObjectMeta) *corev1.Node          { return &corev1.Node{ObjectMeta: m} }

func lenient[O, V any](read func(O) V) func(O) (V, error) {
	return func(o O) (V, error) { return read(o), nil }
}

// rewriting relies on the object sharing the map of annotations.
func rewriting[O any, V interface{ WriteTo(O) }](carrier func(metav1.ObjectMeta) O, read func(O) (V, error)) func(*metav1.ObjectMeta) {
	return func(m *metav1.ObjectMeta) {
		object := carrier(*m)
		if value, err := read(object); err == nil {
			value.WriteTo(object)
		}
	}
}

func FuzzAnnotations(f *testing.F) {
	for _, seed := range []string{
		`{"queuedAt":"2027-03-01T00:00:00Z","policies":["a"],"cause":{"reason":"Frozen"},"attempt":{"lateHeartbeat":"2027-03-01T00:00:00+01:00","before":{"allocatable":{"example.org/gpu":"8"}}}}`,
		`{"bootID":"a+simulated-2","after":"2027-03-01T00:00:00+24:00","deadline":"9999-12-31T23:59:59-10:00","method":"Kexec"}`,
		`{"applied":{"items":{"file:/a":{"profile":"p"}}},"update":{"deadline":"0000-01-01T00:00:00+01:00"},"failed":[{"at":null}]}`,
		`{"md-0":[{"machine":"w1","at":"2027-03-01T00:00:00Z"}]}`, `{"label:a":{"prior":""}}`, `null`, `[]`, `{`, prosetest.Hostile(100),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		for key, rewrite := range rewrites {
			object := annotated(key, text)
			// The first writing may drop empty parts, which the second then finds absent.
			rewrite(&object)
			if _, kept := object.Annotations[key]; !kept {
				continue
			}
			rewrite(&object)
			settled := object.Annotations[key]
			rewrite(&object)
			if settled != "" {
				g.Expect(object.Annotations).To(HaveKeyWithValue(key, settled))
			}
		}
	})
}
