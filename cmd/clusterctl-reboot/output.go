package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// maxWarnings keeps one cause, repeated over a fleet, from burying the answer.
const maxWarnings = 20

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func printTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = oneLine(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func printWarnings(w io.Writer, warnings []string) {
	for _, warning := range warnings[:min(len(warnings), maxWarnings)] {
		fmt.Fprintln(w, "Warning:", oneLine(warning))
	}
	if more := len(warnings) - maxWarnings; more > 0 {
		fmt.Fprintf(w, "Warning: and %d more\n", more)
	}
}

// oneLine keeps text from a file, such as the reason for a hold, from breaking a table or
// steering the terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
