package stored

import (
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// revisionsKept lets a profile go back to a recent revision, and find it proven or stopped as it was.
const revisionsKept = 16

// Rollout is what all Machines of a HostProfile must know of each other. It is kept on the profile, which outlives
// them and spans their Clusters.
type Rollout struct {
	// Proven has the first success of each step from one revision to another, and Failed each revision's last failure.
	Proven []Trial `json:"proven,omitempty"`
	Failed []Trial `json:"failed,omitempty"`
	// Turn names the one Machine that may take a change which goes singly.
	Turn string `json:"turn,omitempty"`
	// Deleted means that the profile is being taken back. A move drops the deletionTimestamp, and keeps this.
	Deleted bool `json:"deleted,omitempty"`
}

// Trial is how a revision fared on a Machine.
type Trial struct {
	Revision string    `json:"revision"`
	Machine  string    `json:"machine"`
	At       time.Time `json:"at"`
	// From is, for a success, the revision that the Machine had before.
	From string `json:"from,omitempty"`
	// A failure has the ID of its update, and says why.
	ID      string `json:"id,omitempty"`
	Message string `json:"message,omitempty"`
}

// RolloutOf reads it from a profile.
func RolloutOf(p *rebootv1.HostProfile) (Rollout, error) {
	return read[Rollout](p.Annotations, rebootv1.RolloutAnnotation)
}

// Deleted reports whether a profile is being deleted, here or in the management cluster that it came from.
func Deleted(p *rebootv1.HostProfile) bool {
	rollout, _ := RolloutOf(p)
	return rollout.Deleted || !p.DeletionTimestamp.IsZero()
}

// WriteTo stores it on a profile. The zero value removes the annotation.
func (r Rollout) WriteTo(p *rebootv1.HostProfile) {
	writeUnless(reflect.ValueOf(r).IsZero(), &p.ObjectMeta, rebootv1.RolloutAnnotation, r)
}

// TrialOf finds a revision among trials.
func TrialOf(trials []Trial, revision string) (Trial, bool) {
	if i := slices.IndexFunc(trials, func(t Trial) bool { return t.Revision == revision }); i >= 0 {
		return trials[i], true
	}
	return Trial{}, false
}

// WithTrial adds a trial in the place of the last of its kind.
func WithTrial(trials []Trial, trial Trial) []Trial {
	trials = append(slices.DeleteFunc(slices.Clone(trials), func(t Trial) bool { return t.Revision == trial.Revision && t.From == trial.From }), trial)
	return trials[max(0, len(trials)-revisionsKept):]
}

// ProfileJob is what a profile's pod was made for.
type ProfileJob struct {
	Machine string       `json:"machine"`
	Job     hostspec.Job `json:"job"`
	// ID is that of the update. A probe has none.
	ID string `json:"id,omitempty"`
	// StartedAt is by the manager's clock.
	StartedAt time.Time `json:"startedAt"`
}

// ProfileJobOf reads it from a pod. A damaged one is empty, and so matches no Machine.
func ProfileJobOf(pod *corev1.Pod) ProfileJob {
	job, _ := read[ProfileJob](pod.Annotations, rebootv1.ProfileJobAnnotation)
	return job
}

// Annotations returns it as a pod's annotations.
func (j ProfileJob) Annotations() map[string]string {
	return asAnnotations(rebootv1.ProfileJobAnnotation, j)
}

// ProfileMarks are the labels and taints that profiles have set on a Node, by their keys as hostspec has them.
type ProfileMarks map[string]ProfileMark

// ProfileMark is one of them.
type ProfileMark struct {
	Value string `json:"value,omitempty"`
	// Prior is what the Node had before, if anything.
	Prior *string `json:"prior,omitempty"`
}

// ProfileMarksOf reads them from a Node. Damaged ones read as none, and are then set anew.
func ProfileMarksOf(n *corev1.Node) ProfileMarks {
	marks, _ := read[ProfileMarks](n.Annotations, rebootv1.ProfileMarksAnnotation)
	return marks
}

// WriteTo stores them on a Node. With none, it removes the annotation.
func (m ProfileMarks) WriteTo(n *corev1.Node) {
	writeUnless(len(m) == 0, &n.ObjectMeta, rebootv1.ProfileMarksAnnotation, m)
}
