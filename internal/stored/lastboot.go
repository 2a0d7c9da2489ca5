package stored

import (
	"cmp"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// LastBoot is all that triggers know of a Machine's past, so that deleting records revives nothing.
type LastBoot struct {
	// BootID is the latest boot that a request saw begin.
	BootID string `json:"bootID,omitempty"`
	// After is a time that this boot, and so every later one, is known to be later than.
	After time.Time `json:"after,omitzero"`
	// Cancelled is the time of the last requested-at that a person cancelled, CancelledNeed that of the last
	// need, and Skipped the Origin of the last pass in which they cancelled this Machine's turn.
	Cancelled     time.Time `json:"cancelled,omitzero"`
	CancelledNeed time.Time `json:"cancelledNeed,omitzero"`
	Skipped       string    `json:"skipped,omitempty"`
	// CancelledProfile is the time of the last change of HostProfiles whose request they cancelled.
	CancelledProfile time.Time `json:"cancelledProfile,omitzero"`
	// Attempts counts the boots in a row that ended while a need stood which has not stayed away since.
	// AttemptedAt is when the last was noticed.
	Attempts    int       `json:"attempts,omitempty"`
	AttemptedAt time.Time `json:"attemptedAt,omitzero"`
}

// LastBootOf reads a Machine's last boot.
func LastBootOf(m *clusterv1.Machine) (b LastBoot, err error) {
	if text, found := m.Annotations[rebootv1.LastBootAnnotation]; !found || b.scan(text) {
		return b, nil
	}
	return read[LastBoot](m.Annotations, rebootv1.LastBootAnnotation)
}

// Answers reports whether a trigger with this time has been served or cancelled.
func (b LastBoot) Answers(trigger time.Time) bool {
	return !trigger.After(b.After) || !trigger.After(b.Cancelled)
}

// AdvanceLastBoot adds what news knows to a Machine's last boot. Its times never go back, and a damaged
// value is replaced.
func AdvanceLastBoot(m *clusterv1.Machine, news LastBoot) {
	b, _ := LastBootOf(m)
	if news.BootID != "" {
		b.BootID = news.BootID
	}
	if news.After.After(b.After) {
		b.After = news.After.UTC()
	}
	if news.Cancelled.After(b.Cancelled) {
		b.Cancelled = news.Cancelled.UTC()
	}
	if news.CancelledNeed.After(b.CancelledNeed) {
		b.CancelledNeed = news.CancelledNeed.UTC()
	}
	if news.CancelledProfile.After(b.CancelledProfile) {
		b.CancelledProfile = news.CancelledProfile.UTC()
	}
	b.Skipped = cmp.Or(news.Skipped, b.Skipped)
	b.WriteTo(m)
}

// WriteTo stores it on a Machine.
func (b LastBoot) WriteTo(m *clusterv1.Machine) {
	write(&m.ObjectMeta, rebootv1.LastBootAnnotation, b)
}
