package pace

import "time"

const (
	// restFactor leaves a job a tenth of a core, however many events there are.
	restFactor   = 9
	shortestRest = 100 * time.Millisecond
	longestRest  = time.Second
)

// Rests makes one pass serve a burst of events: after each, the job rests in proportion to what the pass cost,
// and to how many keys are busy.
type Rests[K comparable] struct {
	times[K]
}

// Earn starts a rest. Time that the pass then spends waiting for its writes may count as part of it.
func (r *Rests[K]) Earn(key K, cost time.Duration, now time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.sweep(now)
	busy := 1
	for other, until := range r.byKey {
		if other != key && until.After(now) {
			busy++
		}
	}
	r.byKey[key] = now.Add(min(max(cost*time.Duration(restFactor*busy), shortestRest), longestRest))
}

// Until returns when the rest ends, or zero if a pass may run now.
func (r *Rests[K]) Until(key K, now time.Time) time.Time {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return ahead(r.byKey[key], now)
}
