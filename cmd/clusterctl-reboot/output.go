package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
)

const (
	formatText  = "text"
	formatTable = "table"
	formatWide  = "wide"
	formatName  = "name"
	formatJSON  = "json"
	formatYAML  = "yaml"
)

// format is the value of --output.
type format struct {
	chosen  string
	choices []string
}

// addTo takes the default first. With no choices, they are those of a command that lists things.
func (f *format) addTo(cmd *cobra.Command, choices ...string) {
	if len(choices) == 0 {
		choices = []string{formatTable, formatWide, formatJSON, formatYAML}
	}
	f.chosen, f.choices = choices[0], choices
	cmd.Flags().VarP(f, "output", "o", display.Series(choices, "or"))
	completeFlag(cmd, "output", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func (f *format) Type() string { return "format" }

func (f *format) String() string { return f.chosen }

func (f *format) Set(text string) error {
	if f.chosen = target.Tidy(text); !slices.Contains(f.choices, f.chosen) {
		return fmt.Errorf("the formats are %s", display.Series(f.choices, "and"))
	}
	return nil
}

// structured reports whether the answer is for a program.
func (f *format) structured() bool { return f.chosen == formatJSON || f.chosen == formatYAML }

// wide returns the cells only for -o wide.
func (f *format) wide(cells ...string) []string {
	return only(f.chosen == formatWide, cells)
}

// only returns the cells of columns that are shown.
func only(shown bool, cells []string) []string {
	if !shown {
		return nil
	}
	return cells
}

func printStructured[T any](w io.Writer, f format, value T) error {
	if f.chosen == formatYAML {
		return display.YAML(w, value)
	}
	return display.JSON(w, value)
}

// printTables leaves out those that have only a heading.
func printTables(w io.Writer, tables ...[][]string) error {
	var rows [][]string
	for _, table := range tables {
		if len(table) > 1 {
			rows = slices.Concat(rows, [][]string{nil}, table)
		}
	}
	return display.Table(w, rows[min(len(rows), 1):])
}

func timeCell(t *metav1.Time) string {
	return display.Time(ptr.Deref(t, metav1.Time{}).Time)
}
