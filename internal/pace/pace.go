// Package pace keeps work that can wait out of the way of work that cannot. All that it remembers may be lost:
// the worst that follows is a pass or a write more.
package pace

import (
	"sync"
	"time"
)

// forgetAfter outlasts the longest queue in which a pass may sit.
const forgetAfter = time.Minute

// times holds a time for each key, until a while after it has passed.
type times[K comparable] struct {
	mutex sync.Mutex
	byKey map[K]time.Time
	swept time.Time
}

// sweep needs the mutex.
func (t *times[K]) sweep(now time.Time) {
	if t.byKey != nil && now.Sub(t.swept) < forgetAfter {
		return
	}
	// A fresh map, since one that has been large never shrinks.
	kept := map[K]time.Time{}
	for key, at := range t.byKey {
		if now.Sub(at) < forgetAfter {
			kept[key] = at
		}
	}
	t.byKey, t.swept = kept, now
}

// ahead returns a time if it is still to come, and otherwise zero.
func ahead(at, now time.Time) time.Time {
	if at.After(now) {
		return at
	}
	return time.Time{}
}
