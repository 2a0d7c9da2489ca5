package pace

import "time"

// Hold is the longest that a report is kept back.
const Hold = time.Second

// Holds keeps back reports of states that tend to pass at once. A reboot goes through several in a second, and to
// write each would double its writes, and make those that matter lose races.
type Holds[K comparable] struct {
	times[K]
}

// Until is for a key whose report is out of date. It returns when to write it, or zero if that is now. The hold runs
// from the first call since the last write, so a report that keeps changing is still written.
func (h *Holds[K]) Until(key K, now time.Time) time.Time {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.sweep(now)
	if _, held := h.byKey[key]; !held {
		h.byKey[key] = now.Add(Hold)
	}
	return ahead(h.byKey[key], now)
}

// Written ends a hold, if there is one.
func (h *Holds[K]) Written(key K) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	delete(h.byKey, key)
}
