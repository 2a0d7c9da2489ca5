package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/plan"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/status"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// planned is one element of the JSON output.
type planned struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Verdict   string    `json:"verdict"`
	Reason    string    `json:"reason"`
	Message   string    `json:"message"`
	Forecast  *forecast `json:"forecast,omitempty"`
	// InPlace means that the verdict is on a change of HostProfiles that ends no boot.
	InPlace bool `json:"inPlace,omitempty"`
}

// forecast is when a Machine is expected to go.
type forecast struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Window is absent where nothing bounds the time.
	Window *opening `json:"window,omitempty"`
	// Assumed means that the length of a reboot is --assume, and not measured.
	Assumed bool `json:"assumed"`
}

func forecastOf(r plan.Row) *forecast {
	if r.Turn.Start.IsZero() {
		return nil
	}
	return &forecast{Start: r.Turn.Start.UTC().Truncate(time.Second), End: r.Turn.End.UTC().Truncate(time.Second), Window: windowOf(r), Assumed: r.Turn.Assumed}
}

// windowOf is nil where nothing bounds the time.
func windowOf(r plan.Row) *opening {
	open := r.Turn.Window
	if open.Start.IsZero() && open.End.IsZero() {
		return nil
	}
	return &opening{bound(open.Start), bound(open.End)}
}

// messageOf says why a Machine waits or, if it does not, what asks for its reboot.
func messageOf(r plan.Row) string {
	idle := cmp.Or(r.Profile.Tainted(), "Nothing asks for a reboot")
	if r.Need.DetectOnly && r.Need.Message != "" {
		idle = r.Need.Words()
	}
	// A change that needs no slot, or is stopped, has no verdict.
	if p := status.ProfilesOf(r.Machine); !p.Quiet() {
		idle = prose.Because(idle+"; of its HostProfiles the manager says "+prose.Text(p.Reason), p.Message)
	}
	return plan.MarkInPlace(r.Verdict, cmp.Or(r.Explain(), r.Wanted, idle))
}

func plannedOf(rows []plan.Row) []planned {
	machines := make([]planned, len(rows))
	for i, r := range rows {
		machines[i] = planned{r.Machine.Namespace, r.Machine.Name, string(r.Outcome), r.Reason, messageOf(r), forecastOf(r), r.InPlace}
		if len(r.NotChecked) > 0 {
			machines[i].Message += "; not checked: " + strings.Join(r.NotChecked, ", ")
		}
	}
	return machines
}

// table has the forecast's columns only if there is something in them.
func (o *planOptions) table(rows []plan.Row) [][]string {
	foretold := slices.ContainsFunc(rows, func(r plan.Row) bool { return !r.Turn.Start.IsZero() })
	ifForetold := func(cells ...string) []string { return only(foretold, cells) }
	table := [][]string{slices.Concat([]string{"NAMESPACE", "CLUSTER", "MACHINE", "VERDICT", "REASON"},
		ifForetold("START", "WINDOW"), o.output.wide("END", "GROUP", "POLICIES"), []string{"MESSAGE"})}
	var notes []string
	for _, r := range rows {
		m, start := r.Machine, display.Time(r.Turn.Start)
		if r.Turn.Assumed {
			start = "~" + start
			notes = append(notes, fmt.Sprintf("~ marks a group that has timed no reboot: each is taken to last %s (--assume)", o.assume))
		}
		table = append(table, slices.Concat([]string{m.Namespace, m.Spec.ClusterName, m.Name, string(r.Outcome), display.Cell(r.Reason)},
			ifForetold(start, windowCell(r)),
			o.output.wide(display.Time(r.Turn.End), display.Cell(plan.GroupOf(m)), display.Cell(strings.Join(r.Policies, ","))),
			[]string{messageOf(r)}))
		for _, gap := range r.NotChecked {
			notes = append(notes, fmt.Sprintf("In %s/%s, not checked: %s", m.Namespace, m.Spec.ClusterName, gap))
		}
	}
	if len(notes) > 0 {
		table = append(table, nil)
	}
	slices.Sort(notes)
	for _, note := range slices.Compact(notes) {
		table = append(table, []string{note})
	}
	return table
}

// windowCell is short, since START has the year and the zone.
func windowCell(r plan.Row) string {
	end := func(t *time.Time) string {
		if t == nil {
			return ""
		}
		return t.UTC().Format("Jan02-15:04")
	}
	if open := windowOf(r); open != nil {
		return end(open.Start) + ".." + end(open.End)
	}
	return "-"
}
