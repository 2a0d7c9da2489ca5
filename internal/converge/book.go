// Package converge decides how a Machine comes to have its HostProfiles: what is to change, what that waits on, and
// what an update does next. It keeps nothing between steps, so a manager may stop after any of them.
package converge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Book is a namespace's profiles at one time, with their annotations read.
type Book struct {
	// Off means that the manager applies no profiles.
	Off bool
	// entries are sorted by name, which is also the order in which turns are taken.
	entries []*entry
}

type entry struct {
	*rebootv1.HostProfile
	rollout stored.Rollout
	// retryAt has passed, and nextRetry has not. Either may be zero.
	retryAt, nextRetry time.Time
	damage             string
}

// NewBook leaves out a profile that has moved to another management cluster.
func NewBook(profiles []rebootv1.HostProfile, now time.Time) *Book {
	b := &Book{}
	for i := range profiles {
		if !metav1.HasAnnotation(profiles[i].ObjectMeta, marks.DeleteForMove) {
			b.entries = append(b.entries, newEntry(&profiles[i], now))
		}
	}
	slices.SortFunc(b.entries, func(x, y *entry) int { return cmp.Compare(x.Name, y.Name) })
	return b
}

func newEntry(profile *rebootv1.HostProfile, now time.Time) *entry {
	e := &entry{HostProfile: profile}
	var err, retryErr error
	e.rollout, err = stored.RolloutOf(profile)
	if e.retryAt, retryErr = RetryAt(profile); e.retryAt.After(now) {
		e.retryAt, e.nextRetry = time.Time{}, e.retryAt
	}
	if err = cmp.Or(err, retryErr); err != nil {
		e.damage = "HostProfile " + profile.Name + " cannot be read: " + prose.Text(err.Error())
	}
	return e
}

// among returns the profiles that have revisions in a map, and the names in it that have no profile.
func (b *Book) among(revisions map[string]string) (found []*entry, missing []string) {
	for _, e := range b.entries {
		if _, listed := revisions[e.Name]; listed {
			found = append(found, e)
		}
	}
	for name := range revisions {
		if !slices.ContainsFunc(found, func(e *entry) bool { return e.Name == name }) {
			missing = append(missing, name)
		}
	}
	return found, missing
}

// retries reports whether retry-at covers what happened at a time. People write times to the second.
func (e *entry) retries(at time.Time) bool {
	return !e.retryAt.IsZero() && !at.Truncate(time.Second).After(e.retryAt)
}

func (e *entry) stopped(revision string) (stored.Trial, bool) {
	failure, failed := stored.TrialOf(e.rollout.Failed, revision)
	return failure, failed && !e.retries(failure.At)
}

// proven returns the success of a step between two revisions, unless the second has failed since.
func (e *entry) proven(from, to string) (stored.Trial, bool) {
	failure, _ := stored.TrialOf(e.rollout.Failed, to)
	for _, success := range e.rollout.Proven {
		if success.Revision == to && success.From == from {
			return success, success.At.After(failure.At)
		}
	}
	return stored.Trial{}, false
}

// with returns a copy of the profile with another rollout.
func (e *entry) with(edit func(*stored.Rollout)) Step {
	profile, rollout := e.DeepCopy(), e.rollout
	edit(&rollout)
	rollout.WriteTo(profile)
	return Step{Action: WriteProfile, Profile: profile, OldProfile: e.HostProfile}
}

// RetryAt returns a profile's retry-at, which may have yet to pass. It is zero if there is none.
func RetryAt(profile *rebootv1.HostProfile) (time.Time, error) {
	text, given := profile.Annotations[rebootv1.RetryAtAnnotation]
	if !given {
		return time.Time{}, nil
	}
	at, err := instant.Parse(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("annotation %s: %w", rebootv1.RetryAtAnnotation, err)
	}
	return at.UTC(), nil
}

// Stopped returns the failure that keeps a revision of a profile from any further Machine, if there is one.
func Stopped(profile *rebootv1.HostProfile, revision string, now time.Time) (stored.Trial, bool) {
	return newEntry(profile, now).stopped(revision)
}
