package figures

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"sync"
	"text/tabwriter"
	"time"
)

// Figure is a thing that is measured.
type Figure struct {
	Name string
	// Key puts it in the last line.
	Key bool
	// Goal is the most that it should be, if it has one. Only a Binding goal fails the run: times depend on the machine.
	Goal    *float64
	Binding bool
}

// The figures that have goals.
var (
	HandoverP99      = Figure{Name: "handover_p99_ms", Key: true, Goal: new(250.0)}
	RolloutOverIdeal = Figure{Name: "rollout_over_ideal", Key: true, Goal: new(1.05)}
	WritesPerReboot  = Figure{Name: "writes_per_reboot", Key: true, Goal: new(30.0), Binding: true}
	IdleWrites       = Figure{Name: "idle_writes_per_min", Key: true, Goal: new(0.0), Binding: true}
	Admission        = Figure{Name: "admission_10k_ms", Key: true, Goal: new(20.0)}
	WebhookP99       = Figure{Name: "webhook_p99_ms", Key: true, Goal: new(25.0)}
	Memory           = Figure{Name: "rss_2k_mib", Key: true, Goal: new(150.0), Binding: true}

	TroubledHandoverP99 = Figure{Name: "hand-over beside a dead and a slow cluster: p99, ms", Goal: HandoverP99.Goal}
	TroubledOverCalm    = Figure{Name: "hand-over beside a dead and a slow cluster: median over that without", Goal: new(1.1)}
	WritesSpread        = Figure{Name: "writes: difference between the groups, %", Goal: new(10.0), Binding: true}
	AdmissionGrowth     = Figure{Name: "admission: ten times the Machines, times the cost", Goal: new(12.0)}
	// MemoryGrowth leaves room for the collector, which makes the resident set swing.
	MemoryGrowth = Figure{Name: "memory: over the line through two smaller fleets", Goal: new(1.15), Binding: true}
)

// Spread is how far apart two counts are, in per cent of the smaller.
func Spread(a, b float64) float64 { return 100 * math.Abs(a-b) / min(a, b) }

// Reading is a value at some size.
type Reading struct{ Size, Value float64 }

// OverLinear is the last value over what the line through the first two gives at its size. One that falls counts as flat.
func OverLinear(first, second, last Reading) float64 {
	slope := max(0, (second.Value-first.Value)/(second.Size-first.Size))
	return last.Value / (second.Value + slope*(last.Size-second.Size))
}

type row struct {
	Figure
	value float64
}

func (r row) missed() bool { return r.Goal != nil && r.value > *r.Goal }

// Report collects the figures of a run, and its faults, from any goroutine. Err and Print are for when all are in.
type Report struct {
	// Title stands above the table.
	Title string
	// MinSamples is how many a percentile needs.
	MinSamples int

	mu     sync.Mutex
	rows   []row
	faults []error
}

// Add records a figure.
func (r *Report) Add(f Figure, value float64) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		r.Fail(fmt.Errorf("%s is %v: nothing was counted to divide by", f.Name, value))
		return
	}
	added := row{Figure: f, value: value}
	r.mu.Lock()
	r.rows = append(r.rows, added)
	r.mu.Unlock()
	if f.Binding && added.missed() {
		r.Fail(fmt.Errorf("%s is %s, and may be at most %s", f.Name, number(value), number(*f.Goal)))
	}
}

// Note records a figure that has no goal.
func (r *Report) Note(value float64, format string, args ...any) {
	r.Add(Figure{Name: fmt.Sprintf(format, args...)}, value)
}

// AddTimes records the 99th percentile as the figure, and the median and the slowest under what was timed.
func (r *Report) AddTimes(p99 Figure, what string, samples []time.Duration) {
	if len(samples) < max(r.MinSamples, 1) {
		r.Fail(fmt.Errorf("%s has %d samples, and needs %d", p99.Name, len(samples), r.MinSamples))
	}
	if len(samples) > 0 {
		r.Add(p99, Milliseconds(Percentile(samples, 99)))
		r.Note(Milliseconds(Percentile(samples, 50)), "%s: median of %d, ms", what, len(samples))
		r.Note(Milliseconds(Percentile(samples, 100)), "%s: slowest, ms", what)
	}
}

// Fail makes the run fail, unless the error is nil.
func (r *Report) Fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults = append(r.faults, err)
}

// Err says why the run has failed, or is nil.
func (r *Report) Err() error { return errors.Join(r.faults...) }

// Print writes the table, and then a line of JSON with the key figures. One that was not measured is left out.
func (r *Report) Print(out io.Writer) error {
	fmt.Fprintf(out, "%s\n\n", r.Title)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FIGURE\tVALUE\tGOAL")
	keys := map[string]json.Number{}
	for _, row := range r.rows {
		fmt.Fprintf(table, "%s\t%s\t%s\n", row.Name, number(row.value), row.verdict())
		if row.Key {
			keys[row.Name] = json.Number(number(row.value))
		}
	}
	return errors.Join(table.Flush(), json.NewEncoder(out).Encode(keys))
}

func (r row) verdict() string {
	switch {
	case r.Goal == nil:
		return ""
	case !r.missed():
		return number(*r.Goal) + " reached"
	case r.Binding:
		return number(*r.Goal) + " FAILED"
	default:
		return number(*r.Goal) + " missed"
	}
}

func number(value float64) string {
	return strconv.FormatFloat(math.Round(value*1000)/1000, 'f', -1, 64)
}
