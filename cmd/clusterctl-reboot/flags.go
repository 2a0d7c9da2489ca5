package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
)

// timeFlag is a point in time that is the present unless given.
type timeFlag struct{ given time.Time }

func (f *timeFlag) Type() string { return "time" }

func (f *timeFlag) String() string {
	if f.given.IsZero() {
		return "now"
	}
	return f.given.Format(time.RFC3339)
}

func (f *timeFlag) Set(text string) (err error) {
	f.given = time.Time{}
	if !strings.EqualFold(strings.TrimSpace(text), "now") {
		f.given, err = instant.Parse(text)
	}
	return err
}

func (f *timeFlag) time() time.Time {
	if f.given.IsZero() {
		return time.Now().UTC()
	}
	return f.given
}

// format is the value of --output.
type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
)

func (f *format) addTo(cmd *cobra.Command) {
	*f = formatTable
	cmd.Flags().VarP(f, "output", "o", "table or json")
}

func (f *format) Type() string { return "format" }

func (f *format) String() string { return string(*f) }

func (f *format) Set(text string) error {
	*f = format(strings.ToLower(strings.TrimSpace(text)))
	if *f != formatTable && *f != formatJSON {
		return errors.New("the formats are table and json")
	}
	return nil
}
