// Package figures does the benchmark's arithmetic, and says whether a run has passed.
package figures

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Percentile returns the sample of that rank: the least that so many per cent of all are no greater than.
// There must be at least one.
func Percentile(samples []time.Duration, percent int) time.Duration {
	rank := (len(samples)*percent + 99) / 100
	return slices.Sorted(slices.Values(samples))[max(rank, 1)-1]
}

// Milliseconds keeps the fraction.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// Sighting is a watch showing something of a Machine or its Node.
type Sighting struct {
	Name string
	At   time.Time
}

// Handover is a slot passing from one Machine to the next.
type Handover struct{ Available, Cordoned Sighting }

// Took is how long the slot was unused.
func (h Handover) Took() time.Duration { return h.Cordoned.At.Sub(h.Available.At) }

// Handovers pairs sightings, which are in order of time, and returns the quickest first. The first cordons fill the
// empty slots. With others always waiting, each further one needs one more Machine to have come back.
func Handovers(available, cordoned []Sighting, slots int) ([]Handover, error) {
	if len(available) != len(cordoned) {
		return nil, fmt.Errorf("%d Nodes were cordoned and %d Machines came back, so they cannot be paired", len(cordoned), len(available))
	}
	var pairs []Handover
	for i := slots; i < len(cordoned); i++ {
		pairs = append(pairs, Handover{Available: available[i-slots], Cordoned: cordoned[i]})
	}
	slices.SortStableFunc(pairs, func(a, b Handover) int { return cmp.Compare(a.Took(), b.Took()) })
	return pairs, nil
}

// Ideal is how long jobs take if, in their order, each begins at the instant that a slot is free.
func Ideal(jobs []time.Duration, slots int) time.Duration {
	busyUntil := make([]time.Duration, slots)
	for _, job := range jobs {
		busyUntil[slices.Index(busyUntil, slices.Min(busyUntil))] += job
	}
	return slices.Max(busyUntil)
}
