// Command bench measures the manager's speed, writes and memory on the lab. docs/scale.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/figures"
)

// collectorPercent spends memory to spare the processors, which this program shares with what it measures.
const collectorPercent = 300

// stage has a lab and a manager of its own, which its measurements share.
type stage struct {
	serves []measurement
	run    func(*rig, context.Context) error
}

var (
	handovers = stage{[]measurement{handover, isolation}, (*rig).measureHandovers}
	groups    = stage{[]measurement{writes, webhook}, (*rig).measureGroups}
	fleet     = stage{[]measurement{memory, idle, rollout}, (*rig).measureFleet}
)

// bench is one run.
type bench struct {
	options
	report *figures.Report
	began  time.Time
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	o, err := parseFlags(args)
	if err != nil {
		return err
	}
	b := &bench{options: o, began: time.Now(), report: &figures.Report{MinSamples: o.minSamples}}
	// It comes first, while nothing else runs and the collector is as in the manager.
	if b.wants(admission) {
		b.report.Fail(b.measureAdmission())
	}
	debug.SetGCPercent(collectorPercent)
	// The groups always run alone: on a busy machine phases last longer, which changes the count of writes.
	rounds := [][]stage{{handovers}, {groups}, {fleet}}
	if b.hurried {
		rounds = [][]stage{{handovers, fleet}, {groups}}
	}
	for _, round := range rounds {
		if ctx.Err() != nil {
			break
		}
		b.report.Fail(each(len(round), func(i int) error {
			if !slices.ContainsFunc(round[i].serves, b.wants) {
				return nil
			}
			return b.onLab(ctx, round[i].run)
		}))
		debug.FreeOSMemory()
	}
	b.report.Fail(ctx.Err())
	b.report.Title = fmt.Sprintf("%s It took %s on %d processors.", b.title, time.Since(b.began).Round(time.Second), runtime.NumCPU())
	return errors.Join(b.report.Print(os.Stdout), b.report.Err())
}

// say tells of progress, and keeps standard output for the figures.
func (b *bench) say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0f s  %s\n", time.Since(b.began).Seconds(), fmt.Sprintf(format, args...))
}
