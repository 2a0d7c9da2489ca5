// Package checker asserts the product's eight promises for one Cluster, from what its API servers show.
//
// It shares no logic with the product. It keeps every version of every object, and judges each act (a start,
// a cordon, an eviction, an order to reboot) against the states of the world around it:
//
//   - Changes on the act's own API server are ordered by resourceVersion, so nothing later excuses it.
//   - An act is wrong only if no state within the tolerance would have allowed it. That covers a change that
//     the product could not have seen yet, and watches on two servers that deliver out of step.
//   - For the budget of its group or cluster, a start may go by other Machines' health at its grant, up to four
//     tolerances before. That is all that the product is sure to have seen.
//
// So a break that lasts less than the tolerance may pass, unless it is the product's own earlier act that
// forbids the later one, as with two starts in one slot.
package checker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pause"
)

// Promise names one of the product's promises.
type Promise string

// The promises.
const (
	Budget  Promise = "Budget"
	Window  Promise = "Window"
	Once    Promise = "Once"
	Drained Promise = "Drained"
	Quorum  Promise = "Quorum"
	NoTrace Promise = "NoTrace"
	NoHarm  Promise = "NoHarm"
	AReason Promise = "AReason"
)

// Violation is one broken promise.
type Violation struct {
	Promise Promise
	// Machine is the Machine concerned.
	Machine string
	Detail  string
	// At is when the act was seen. It is zero for what is found wrong at the end.
	At time.Time
}

func (v Violation) String() string {
	text := fmt.Sprintf("%s: %s: %s", v.Promise, v.Machine, v.Detail)
	if v.At.IsZero() {
		return text
	}
	return v.At.UTC().Format("15:04:05.000 ") + text
}

// DefaultTolerance covers the lag of a cache on a busy machine.
const DefaultTolerance = 3 * time.Second

// Options say what to watch.
type Options struct {
	// Management and Workload must be allowed to list and watch everything.
	Management, Workload *rest.Config
	Namespace, Cluster   string

	// Tolerance is how far the product's view, or a watch, may lag. Zero means DefaultTolerance.
	Tolerance time.Duration
	// Patience is how long Finish lets the product clean up and give its reasons. The default is 30 seconds.
	Patience time.Duration
}

// Checker watches one Cluster. Its methods may be called from any goroutine.
type Checker struct {
	patience time.Duration
	stop     context.CancelFunc
	running  sync.WaitGroup
	feeds    []feed

	mutex sync.Mutex
	judge
	unjudged   []act
	violations []Violation
	// moving means that FollowMove has been called.
	moving bool
}

// Start begins to watch, and returns once it has seen all that exists. Call Finish or Stop afterwards.
func Start(ctx context.Context, o Options) (*Checker, error) {
	if o.Tolerance == 0 {
		o.Tolerance = DefaultTolerance
	}
	if o.Patience == 0 {
		o.Patience = 30 * time.Second
	}
	c := &Checker{patience: o.Patience, judge: judge{
		history:      &history{cluster: o.Cluster, tolerance: o.Tolerance, recordNames: map[string][]string{}},
		byHand:       map[handiwork]bool{},
		cycles:       map[request]int{},
		cycledByHand: map[types.UID]bool{},
	}}
	if err := c.addFeeds(ctx, o); err != nil {
		return nil, fmt.Errorf("setting up the watches of Cluster %s/%s: %w", o.Namespace, o.Cluster, err)
	}

	var watching context.Context
	watching, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, f := range c.feeds {
		c.running.Go(func() { f.run(watching) })
	}
	if err := c.catchUp(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Signalled tells the checker that a node's init was really sent the signal to reboot, during the given boot.
// Without it, the checker goes by the pods that would send it.
func (c *Checker) Signalled(node, bootID string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	signal := order{stamp: stamp{seen: time.Now()}, node: node, bootID: bootID}
	c.signals = append(c.signals, signal)
	c.note(signal.stamp, func() []Violation { return c.signal(signal) })
}

// Violations returns what is broken so far. An act is judged once the tolerance has passed since it.
func (c *Checker) Violations() []Violation {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for len(c.unjudged) > 0 && time.Since(c.unjudged[0].seen) > c.tolerance {
		for _, v := range c.unjudged[0].verdict() {
			v.At = c.unjudged[0].seen
			c.violations = append(c.violations, v)
		}
		c.unjudged = c.unjudged[1:]
	}
	return slices.Clone(c.violations)
}

// Finish judges every act so far, checks that finished work has left no trace and that whatever waits gives
// a reason, and stops. The error means that the checker could not see, so that its verdict is not complete.
func (c *Checker) Finish(ctx context.Context) ([]Violation, error) {
	defer c.Stop()
	if err := c.catchUp(ctx); err != nil {
		return c.Violations(), err
	}
	lastAct := c.lastAct()
	lasting, err := c.lastingFaults(ctx)
	if err == nil {
		err = pause.For(ctx, time.Until(lastAct.Add(c.tolerance+time.Millisecond)))
	}
	return append(c.Violations(), lasting...), err
}

// Stop ends the watches. It may be called more than once.
func (c *Checker) Stop() {
	c.stop()
	c.running.Wait()
}

func (c *Checker) lastAct() time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.unjudged) == 0 {
		return time.Time{}
	}
	return c.unjudged[len(c.unjudged)-1].seen
}

// lastingFaults returns the faults that never went away, since the product may be between two steps.
func (c *Checker) lastingFaults(ctx context.Context) ([]Violation, error) {
	lasting := c.faults()
	for deadline := time.Now().Add(c.patience); len(lasting) > 0 && time.Now().Before(deadline); {
		if err := pause.For(ctx, 100*time.Millisecond); err != nil {
			return lasting, err
		}
		present := c.faults()
		lasting = slices.DeleteFunc(lasting, func(v Violation) bool { return !slices.Contains(present, v) })
	}
	return lasting, nil
}

func (c *Checker) faults() []Violation {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := c.at(time.Now())
	return slices.Concat(c.traces(now), c.unmarkedSimulations(now), missingReasons(now), silentPasses(now), silentProfiles(now))
}
