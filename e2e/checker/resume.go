package checker

import (
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

// watchHolds is long enough for an API server to say that it cannot resume a watch.
const watchHolds = time.Second

// Watching reports whether every watch is open. A restarted API server has lost the versions between, so they
// begin anew after a pause, and what the product does meanwhile is not seen in time or not at all. A test that
// restarts one keeps the product from it until this holds.
func (c *Checker) Watching() bool {
	return !slices.ContainsFunc(c.feeds, func(f feed) bool {
		opened := f.opened.Load()
		return !f.optional && (opened == nil || time.Since(*opened) < watchHolds)
	})
}

// openWatch notes since when it has been open, until its informer is done with it.
type openWatch struct {
	watch.Interface
	opened *atomic.Pointer[time.Time]
}

func (w openWatch) Stop() {
	w.opened.Store(nil)
	w.Interface.Stop()
}
