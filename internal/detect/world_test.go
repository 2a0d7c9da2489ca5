package detect_test

import (
	"strconv"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const day = 24 * time.Hour

// start is a Monday.
var start = time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)

// world is one Machine, its host, and a manager that wakes only when it is told to.
type world struct {
	Gomega
	now     time.Time
	policy  rebootv1.RebootPolicySpec
	machine *clusterv1.Machine
	node    *corev1.Node
	pod     *detect.Pod
	// probes are the times at which pods were created.
	probes []time.Time

	bootedAt time.Time
	// touched is when the sentinel last changed. It is zero if there is none.
	touched time.Time
	// jump is how far the host's clock has jumped since.
	jump time.Duration
	busy string
	// broken means that the probe cannot tell, and silent that it never answers.
	broken, silent bool
}

func newWorld(g Gomega) *world {
	w := &world{Gomega: g, now: start, policy: rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{}}, bootedAt: start.Add(-day)}
	object := metav1.ObjectMeta{Name: "w1", CreationTimestamp: metav1.NewTime(start.Add(-100 * day))}
	w.machine, w.node = &clusterv1.Machine{ObjectMeta: object}, &corev1.Node{ObjectMeta: object}
	w.node.Status.NodeInfo = corev1.NodeSystemInfo{BootID: "boot", OperatingSystem: "linux"}
	w.node.Status.Conditions = []corev1.NodeCondition{{Type: "Ready", Status: "True", LastTransitionTime: metav1.NewTime(w.bootedAt)}}
	return w
}

func (w *world) subject() detect.Subject {
	book := rules.NewBook(&clusterv1.Cluster{}, []rebootv1.RebootPolicy{{Spec: w.policy}}, w.now)
	return detect.Subject{Machine: w.machine, Node: w.node, Rules: book.For(w.machine, rules.Source{}), Now: w.now}
}

func (w *world) finding() detect.Finding {
	return detect.Assess(w.subject())
}

func (w *world) report() *helper.Report {
	r := &helper.Report{BootID: w.node.Status.NodeInfo.BootID, Need: helper.No, Message: "no sentinel", Busy: w.busy, UptimeSeconds: int64(w.now.Sub(w.bootedAt).Seconds())}
	switch {
	case w.broken:
		r.Need, r.Message = helper.Unknown, "/run is not mounted"
	case !w.touched.IsZero():
		r.Need, r.Message, r.Stamp, r.AgeSeconds = helper.Yes, "the sentinel exists", w.touched.String(), int64((w.now.Sub(w.touched) + w.jump).Seconds())
	}
	return r
}

func (w *world) step() detect.Step {
	step := detect.Next(w.subject(), w.pod)
	switch step.Action {
	case detect.WriteMachine:
		w.machine = step.Machine
	case detect.DeletePod:
		w.Expect(w.pod).NotTo(BeNil())
		w.pod = nil
	case detect.CreatePod:
		w.Expect(w.pod).To(BeNil())
		w.probes = append(w.probes, w.now)
		if w.pod = (&detect.Pod{UID: strconv.Itoa(len(w.probes)), Probe: step.Probe}); !w.silent {
			w.pod.Report, w.pod.Ended = w.report(), true
		}
	case detect.Wait:
	}
	return step
}

// rest does all that is due, and returns when more is.
func (w *world) rest() time.Time {
	for i := 0; ; i++ {
		if step := w.step(); step.Action == detect.Wait {
			w.Expect(step.At.IsZero() || step.At.After(w.now)).To(BeTrue(), "it waits for the past")
			return step.At
		}
		w.Expect(i).To(BeNumerically("<", 10), "it never comes to rest")
	}
}

// after lets time pass.
func (w *world) after(d time.Duration) detect.Finding {
	end := w.now.Add(d)
	for wake := w.rest(); w.now.Before(end); wake = w.rest() {
		w.now = rules.Earliest(wake, end)
	}
	return w.finding()
}

// reboot leaves the sentinel, as if it were on disk.
func (w *world) reboot() {
	w.node.Status.NodeInfo.BootID += "'"
	w.bootedAt = w.now
}

func (w *world) cancel() {
	stored.AdvanceLastBoot(w.machine, stored.Origin{Kind: rebootv1.TriggerDetection, At: w.finding().Since}.Cancellation())
}

func (w *world) annotate(key, value string) {
	metav1.SetMetaDataAnnotation(&w.machine.ObjectMeta, key, value)
}

// mayReboot is what admission makes of a finding.
func mayReboot(f detect.Finding) bool {
	return f.State == detect.Needed && f.Stands() && f.Noted && f.Unquiet == "" && f.RetryAt.IsZero() && !f.Stopped()
}

func is(state detect.State, words string) OmegaMatcher {
	return And(HaveField("State", state), HaveField("Words()", ContainSubstring(words)))
}

func reboots(yes bool) OmegaMatcher {
	return WithTransform(mayReboot, Equal(yes))
}
