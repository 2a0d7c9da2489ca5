package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
)

type measurement = string

const (
	admission measurement = "admission"
	handover  measurement = "handover"
	isolation measurement = "isolation"
	writes    measurement = "writes"
	webhook   measurement = "webhook"
	memory    measurement = "memory"
	idle      measurement = "idle"
	rollout   measurement = "rollout"
)

var measurements = []measurement{admission, handover, isolation, writes, webhook, memory, idle, rollout}

// sizes are all that the short form changes.
type sizes struct {
	title string
	// hurried runs two labs at once.
	hurried bool
	// samples are taken for each percentile, and with fewer than minSamples the run fails.
	samples, minSamples int
	handoverNodes       int
	// nodes and slots are those of the rollout, whose nodes take the time boot.
	nodes, slots int
	boot         time.Duration
	// The writes are counted over so many reboots, in a group of each size.
	smallGroup, largeGroup, reboots int
	// The fleet has so many clusters, each of so many Machines.
	clusters, machines int
	// idleFor is the least time for which an idle manager is watched.
	idleFor time.Duration
	// admitted is how many Machines one pure pass judges.
	admitted int
}

var (
	fullSize = sizes{
		title:   "Full size.",
		samples: 200, minSamples: 200, handoverNodes: 12, nodes: 30, slots: 6, boot: time.Minute,
		smallGroup: 50, largeGroup: 2000, reboots: 6, clusters: 10, machines: 200, idleFor: time.Minute, admitted: 10_000,
	}
	shortSize = sizes{
		title:   "SHORT FORM: small sizes, whatever the keys' names say, and two labs at once. Its figures are not for quoting.",
		hurried: true, samples: 5, minSamples: 5, handoverNodes: 6, nodes: 4, slots: 2, boot: 2 * time.Second,
		smallGroup: 10, largeGroup: 100, reboots: 3, clusters: 2, machines: 20, idleFor: 10 * time.Second, admitted: 500,
	}
)

type options struct {
	sizes
	unthrottled      bool
	only             []measurement
	managerFlags     []string
	profiles, traces string
}

func (o options) wants(m measurement) bool { return slices.Contains(o.only, m) }

func parseFlags(args []string) (options, error) {
	o := options{sizes: fullSize}
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	short := flags.Bool("short", false, "Use small sizes, as CI does.")
	samples := flags.Int("samples", 0, "Samples for each percentile. With fewer than the usual, the figures are printed and the run fails.")
	flags.StringSliceVar(&o.only, "only", measurements, "The measurements to make.")
	flags.BoolVar(&o.unthrottled, "unthrottled", false, "Take Cluster API's rate limit off, as --short does. That is quicker, but not how it ships.")
	flags.StringArrayVar(&o.managerFlags, "manager-flag", nil, "A further flag for the manager, as in --manager-flag=--v=4. It may be repeated.")
	flags.StringVar(&o.profiles, "profiles", "", "Directory for the manager's CPU and heap profiles of each measurement. Taking them costs a little time and memory.")
	flags.StringVar(&o.traces, "traces", "", "Directory for timed lists of the manager's requests: in a typical and the slowest hand-over, in a reboot and in a verdict.")
	if err := flags.Parse(args); err != nil {
		return options{}, err
	}
	if flags.NArg() > 0 {
		return options{}, fmt.Errorf("unexpected argument %s: choose measurements with --only", flags.Arg(0))
	}
	if len(o.only) == 0 || slices.ContainsFunc(o.only, func(m measurement) bool { return !slices.Contains(measurements, m) }) {
		return options{}, fmt.Errorf("--only is %q: give some of %q", o.only, measurements)
	}
	if *samples < 0 {
		return options{}, errors.New("--samples cannot be negative")
	}
	if *short {
		o.sizes, o.unthrottled = shortSize, true
	}
	if o.unthrottled {
		o.title += " Cluster API is not rate-limited."
	}
	o.samples = cmp.Or(*samples, o.samples)
	return o, nil
}
