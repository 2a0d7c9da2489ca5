// Package display prints the command's answers, so that text from a cluster or a file cannot steer the terminal.
package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// maxWarnings keeps one cause, repeated over a fleet, from burying the answer.
const maxWarnings = 20

// JSON prints a value. The encoder alone would let through the controls above ASCII, on which terminals act too.
func JSON[T any](w io.Writer, value T) error {
	var encoded, escaped bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r == '\n' || r > 0xffff || unicode.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		}
	}
	_, err := escaped.WriteTo(w)
	return err
}

// YAML prints a value by its JSON tags.
func YAML[T any](w io.Writer, value T) error {
	var encoded bytes.Buffer
	if err := JSON(&encoded, value); err != nil {
		return err
	}
	converted, err := yaml.JSONToYAML(encoded.Bytes())
	if err != nil {
		return err
	}
	_, err = w.Write(converted)
	return err
}

// Table prints rows in columns.
func Table(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = OneLine(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// Line prints one line.
func Line(w io.Writer, text string) {
	fmt.Fprintln(w, OneLine(text))
}

// Warnings prints the first few, and counts the rest.
func Warnings(w io.Writer, warnings ...string) {
	for _, warning := range First(warnings, maxWarnings) {
		Line(w, "Warning: "+warning)
	}
}

// First returns the first lines, and then one that counts the rest if there are any.
func First(lines []string, most int) []string {
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more", len(lines)-most))
}

// Series lists words as in "a, b or c".
func Series(words []string, conjunction string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
	}
	return strings.Join(words, "")
}

// Error prints an error, which may have several lines.
func Error(w io.Writer, err error) {
	fmt.Fprintln(w, "Error:", blank(err.Error(), "\n\t"))
}

// OneLine keeps text, such as the reason for a hold, from breaking a table or steering the terminal.
func OneLine(text string) string {
	return blank(text, "")
}

func blank(text, keep string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) || strings.ContainsRune(keep, r) {
			return r
		}
		return ' '
	}, text)
}

// Cell stands in for an empty text, so that columns can be counted.
func Cell(text string) string {
	if text == "" {
		return "-"
	}
	return text
}

// Time is a cell for a time, which may be zero.
func Time(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return prose.Time(t)
}
