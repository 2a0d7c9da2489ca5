package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

const maxOpenings = 10000

type windowsOptions struct {
	from   timeFlag
	count  int
	output format
}

// opening is one element of the JSON output. A null start or end is unbounded.
type opening struct {
	Start *time.Time `json:"start"`
	End   *time.Time `json:"end"`
}

func (a *app) windowsCommand() *cobra.Command {
	var options windowsOptions
	cmd := &cobra.Command{
		Use:   "windows 'WINDOW[; WINDOW...]'",
		Short: "List the next openings of maintenance windows",
		Long: `List the next openings of maintenance windows. One that is already open comes first, whole.

A window is [DAYS] [HH:MM-HH:MM] [ZONE].
  DAYS   Mon, Mon-Fri, Sat,Sun, daily, 2nd Tue or last Sun; none means daily
  times  none means the whole day; past midnight, it belongs to the day on which it starts
  ZONE   an IANA name such as Europe/Berlin; none means UTC`,
		Example: a.examples("windows 'Mon-Fri 22:00-04:00 Europe/Berlin'",
			"windows 'Sat,Sun; 2nd Tue 08:00-18:00' --from 2027-03-26T00:00:00Z -n 3 -o json"),
		RunE:              options.run,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().Var(&options.from, "from", "where to start, such as 2027-03-26T00:00:00Z")
	cmd.Flags().IntVarP(&options.count, "count", "n", 5, "how many openings to list")
	options.output.addTo(cmd, formatTable, formatJSON)
	return cmd
}

func (o *windowsOptions) run(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return errors.New("give a window, such as 'Mon-Fri 22:00-04:00 Europe/Berlin'")
	case len(args) > 1:
		// Mon 22:00-04:00 could be one window without its quotes, or two.
		return fmt.Errorf(`got %d arguments: put the window in quotes, and separate several with ";"`, len(args))
	case o.count < 1 || o.count > maxOpenings:
		return fmt.Errorf("-n is %d: ask for 1 to %d openings", o.count, maxOpenings)
	}
	schedule, err := window.ParseSchedule(args[0])
	if err != nil {
		return err
	}
	openings := nextOpenings(schedule, o.from.time(), o.count)
	if o.output.structured() {
		return display.JSON(cmd.OutOrStdout(), openings)
	}
	return display.Table(cmd.OutOrStdout(), openingRows(openings, schedule))
}

func nextOpenings(schedule window.Schedule, from time.Time, count int) []opening {
	calendar := window.Calendar{Schedules: []window.Schedule{schedule}}
	openings := []opening{}
	for len(openings) < count {
		open, found := calendar.Next(from)
		if !found {
			break
		}
		openings = append(openings, opening{bound(open.Start), bound(open.End)})
		if from = open.End; from.IsZero() {
			break
		}
	}
	return openings
}

func bound(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

// openingRows shows each opening in UTC, and on the wall clock of the schedule's first zone.
func openingRows(openings []opening, schedule window.Schedule) [][]string {
	zone := schedule[0].Zone()
	rows := [][]string{{"START", "END", "LENGTH", "IN " + zone.String()}}
	for _, open := range openings {
		row := []string{"-", "-", "unbounded", "always open"}
		if open.Start != nil {
			row[0], row[3] = display.Time(*open.Start), "from "+wallClock(*open.Start, zone)
		}
		if open.End != nil {
			row[1], row[3] = display.Time(*open.End), "until "+wallClock(*open.End, zone)
		}
		if open.Start != nil && open.End != nil {
			row[2], row[3] = length(open.End.Sub(*open.Start)), wallClock(*open.Start, zone)+" to "+wallClock(*open.End, zone)
		}
		rows = append(rows, row)
	}
	return rows
}

func wallClock(t time.Time, zone *time.Location) string {
	return t.In(zone).Format("Mon 02 Jan 15:04 MST")
}

func length(d time.Duration) string {
	return strings.Replace(strings.TrimSuffix(d.Round(time.Minute).String(), "0s"), "h0m", "h", 1)
}
