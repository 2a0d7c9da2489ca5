package estate

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

// Timing is what one pass of admission costs, by the wall clock.
type Timing struct {
	// Mean also bears the few passes during which the garbage is collected.
	Median, Mean time.Duration
}

// Time makes passes over the busy estate, one after another, with the collector on and nothing kept between them.
// It fails if the estate is not judged to be busy, since the figure would then be for an easier case.
func Time(machines, passes int) (Timing, error) {
	o := Build(Shape{Machines: machines})
	if err := checkBusy(admission.Decide(o, Now)); err != nil {
		return Timing{}, err
	}
	runtime.GC()
	var total time.Duration
	took := make([]time.Duration, passes)
	for i := range took {
		start := time.Now()
		admission.Decide(o, Now)
		took[i] = time.Since(start)
		total += took[i]
	}
	slices.Sort(took)
	return Timing{Median: took[passes/2], Mean: total / time.Duration(passes)}, nil
}

// checkBusy wants every request to have come as far as the last check.
func checkBusy(d admission.Decision) error {
	queued := 0
	for _, r := range d.Requests {
		if r.Record != nil && r.Reason == rebootv1.BudgetExhaustedReason {
			queued++
		}
	}
	if want := len(d.Verdicts) - usualLimit; queued != want {
		return fmt.Errorf("%d records wait for a slot, and %d should", queued, want)
	}
	return nil
}
