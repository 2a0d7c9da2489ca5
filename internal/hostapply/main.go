// Package hostapply gives a host the files, units and kubelet settings of its profiles, or leaves it as it was.
//
// It imports nothing from Kubernetes, so that the helper stays small.
package hostapply

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

const usage = "usage: host-helper profile apply|settle|confirm|discard --id=ID [--report-bytes=N], " +
	"or probe, guard, share, or fetch [HOST-PATH IMAGE-PATH]... (one pair for each file)"

// IsCommand reports whether args, those after the program's name, are for Main.
func IsCommand(args []string) bool { return len(args) > 0 && args[0] == layout.Command }

// Main is the whole program, and gives its termination message. Once ctx has ended it changes nothing more, as if killed.
func Main(ctx context.Context, args []string, h Host, files Files) (message string, exitCode int) {
	if !IsCommand(args) || len(args) < 2 {
		return unknown(errors.New(usage)).Encode(), 1
	}
	switch args[1] {
	case layout.Share:
		return quietly(share(files))
	case layout.Fetch:
		return quietly(fetch(files, args[2:]))
	case layout.Guard:
		// It exits with 0 whatever it finds, so that a failed service means one that could not run.
		return guard(ctx, h, files), 0
	}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	id := flags.String("id", "", "the order's ID")
	limit := flags.Int("report-bytes", 4096, "how much of the report the kubelet keeps")
	var report hostspec.Report
	if err := flags.Parse(args[2:]); err != nil || flags.NArg() > 0 {
		report = unknown(errors.New(usage))
	} else {
		report = runJob(ctx, hostspec.Job(args[1]), *id, h, files)
	}
	// Only a journal that someone has changed gives another outcome, and the manager could not read the report.
	if !report.Outcome.Valid() {
		report = unknown(errDamaged)
	}
	if report.Outcome == hostspec.Unknown {
		exitCode = 1
	}
	return report.EncodeWithin(*limit), exitCode
}

func runJob(ctx context.Context, job hostspec.Job, id string, h Host, files Files) hostspec.Report {
	r, err := newRun(h, files, helper.HostRoot)
	switch {
	case err != nil:
		return unknown(err)
	case job == hostspec.Probe:
		return r.probe(ctx)
	case id != "" && (job == hostspec.Apply || job == hostspec.Settle || job == hostspec.Confirm || job == hostspec.Discard):
		return r.update(ctx, job, id)
	default:
		return unknown(errors.New(usage))
	}
}

func unknown(err error) hostspec.Report {
	return hostspec.Report{Outcome: hostspec.Unknown, Message: err.Error()}
}

func quietly(err error) (string, int) {
	if err != nil {
		return hostspec.Report{Outcome: hostspec.Refused, Message: err.Error()}.Encode(), 1
	}
	return "", 0
}

func share(files Files) error {
	if err := copyOut(files(helper.Path), files(layout.SharedHelper), 0o755); err != nil {
		return fmt.Errorf("cannot copy the helper: %w", hostfs.Cause(err))
	}
	return nil
}

func fetch(files Files, pairs []string) error {
	if len(pairs) == 0 || len(pairs)%2 != 0 {
		return errors.New(usage)
	}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		switch err := copyOut(files(pairs[1]), files(layout.Fetched(pairs[0])), 0o644); {
		case errors.Is(err, os.ErrPermission):
			return fmt.Errorf("cannot copy %s, which must be readable by every user", pairs[1])
		case err != nil:
			return fmt.Errorf("cannot copy %s: %w", pairs[1], hostfs.Cause(err))
		}
	}
	return nil
}

func copyOut(from, to string, mode os.FileMode) error {
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = disk.Copy(f, disk.File(from))
	return errors.Join(err, f.Close())
}
