package kured

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
)

// Found is what a cluster's DaemonSets show of kured. It is zero if kured does not run there.
type Found struct {
	// DaemonSets names those that run it, sorted.
	DaemonSets []string
	Holders    []Holder
	// Unreadable are the locks that name no holder in any form that kured writes.
	Unreadable []Lock
	// Unseen says why the DaemonSets could not be listed, so that nothing is known.
	Unseen string
}

// Runs reports whether kured runs in the cluster.
func (f Found) Runs() bool {
	return len(f.DaemonSets) > 0
}

// Add takes in what other DaemonSets show.
func (f *Found) Add(other Found) {
	f.DaemonSets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.DaemonSets, other.DaemonSets))))
	f.Holders, f.Unreadable = slices.Concat(f.Holders, other.Holders), slices.Concat(f.Unreadable, other.Unreadable)
}

// Lock is the place of one.
type Lock struct{ DaemonSet, Annotation string }

func (l Lock) String() string {
	return "the annotation " + l.Annotation + " of DaemonSet " + l.DaemonSet
}

// Holder has a lock, or had it.
type Holder struct {
	Lock Lock
	// Node is a Node's name, or any word if a person wrote the lock.
	Node string
	// Expires is zero if it never does.
	Expires time.Time
}

// Holds reports whether kured still honours the lock at a time.
func (h Holder) Holds(now time.Time) bool {
	return h.Expires.IsZero() || now.Before(h.Expires)
}

// Find looks through all DaemonSets of a cluster. The lock of a kured that has no pods does not count, since
// nothing would ever release it.
func Find(all []appsv1.DaemonSet) Found {
	var found Found
	locks := map[Lock]string{}
	for i := range all {
		ds := &all[i]
		if c := Container(ds); c != nil && hasPods(ds) {
			found.DaemonSets = append(found.DaemonSets, Name(ds))
			findLocks(locks, ds, Read(ds, c, nil), all)
		}
	}
	slices.Sort(found.DaemonSets)
	for _, lock := range slices.SortedFunc(maps.Keys(locks), func(a, b Lock) int { return strings.Compare(a.String(), b.String()) }) {
		holders, readable := holdersOf(lock, locks[lock])
		if found.Holders = append(found.Holders, holders...); !readable {
			found.Unreadable = append(found.Unreadable, lock)
		}
	}
	return found
}

// hasPods takes a DaemonSet with no status, which is new or comes from a file, to have some.
func hasPods(ds *appsv1.DaemonSet) bool {
	s := ds.Status
	return s.ObservedGeneration == 0 || s.DesiredNumberScheduled+s.CurrentNumberScheduled+s.NumberMisscheduled > 0
}

// findLocks takes the lock from where the flags say. If they do not show that, it takes all that looks like one.
func findLocks(into map[Lock]string, own *appsv1.DaemonSet, s *Settings, all []appsv1.DaemonSet) {
	if len(s.Faults) > 0 || s.Unknown["ds-namespace"]+s.Unknown["ds-name"]+s.Unknown["lock-annotation"] != "" {
		for i := range all {
			for key, value := range all[i].Annotations {
				lock := Lock{Name(&all[i]), key}
				if holders, _ := holdersOf(lock, value); key == s.LockAnnotation || len(holders) > 0 {
					into[lock] = value
				}
			}
		}
		return
	}
	carrier := own
	if i := slices.IndexFunc(all, func(ds appsv1.DaemonSet) bool { return ds.Namespace == s.LockNamespace && ds.Name == s.LockName }); i >= 0 {
		carrier = &all[i]
	}
	if value, locked := carrier.Annotations[s.LockAnnotation]; locked {
		into[Lock{Name(carrier), s.LockAnnotation}] = value
	}
}

// claim is one holder, as kured writes it.
type claim struct {
	Node    string        `json:"nodeID"`
	Created time.Time     `json:"created"`
	TTL     time.Duration `json:"TTL"`
}

// holdersOf reads both shapes, a single claim and a list of them, since a change of --concurrency leaves the old one behind.
func holdersOf(lock Lock, value string) (holders []Holder, readable bool) {
	var written struct {
		claim
		MaxOwners int     `json:"maxOwners"`
		Locks     []claim `json:"locks"`
	}
	if json.Unmarshal([]byte(value), &written) != nil {
		return nil, false
	}
	claims := written.Locks
	if written.Node != "" || (written.MaxOwners == 0 && claims == nil) {
		claims = append(claims, written.claim)
	}
	for _, c := range claims {
		if c.Node == "" {
			return holders, false
		}
		holder := Holder{Lock: lock, Node: c.Node}
		if c.TTL > 0 {
			holder.Expires = instant.Writable(c.Created.Add(c.TTL))
		}
		holders = append(holders, holder)
	}
	return holders, true
}
