package pace

import "sync"

// Shares divides workers between keys, so that a key whose work hangs cannot tie them all up. A key gets another only
// while it has fewer than are free: alone it reaches half, and the next key half of the rest.
type Shares[K comparable] struct {
	Workers int

	mutex sync.Mutex
	taken map[K]int
	busy  int
}

// Take reports whether the key may use one more worker. If so, Give must follow.
func (s *Shares[K]) Take(key K) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.taken[key] > 0 && s.taken[key] >= s.Workers-s.busy {
		return false
	}
	if s.taken == nil {
		s.taken = map[K]int{}
	}
	s.taken[key]++
	s.busy++
	return true
}

// Give hands a worker back.
func (s *Shares[K]) Give(key K) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.busy--
	if s.taken[key]--; s.taken[key] == 0 {
		delete(s.taken, key)
	}
}
