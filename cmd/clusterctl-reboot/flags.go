package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

// refuseEmpty is for flags whose default could reach more, or other, objects than were meant.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out (see `%s --help`)", name, cmd.CommandPath())
		}
	}
	return nil
}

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

// durationFlag also takes days and weeks.
type durationFlag struct{ time.Duration }

func (f *durationFlag) Type() string { return "duration" }

func (f *durationFlag) Set(text string) (err error) {
	if f.Duration, err = time.ParseDuration(strings.TrimSpace(text)); err != nil || f.Duration < 0 {
		f.Duration, err = instant.ParseDuration(text)
	}
	return err
}

// selectorFlag is a label selector. An empty one, as an unset shell variable leaves, is refused: it would select all.
type selectorFlag struct{ labels.Selector }

func (f *selectorFlag) Type() string { return "selector" }

func (f *selectorFlag) String() string {
	if f.Selector == nil {
		return ""
	}
	return f.Selector.String()
}

func (f *selectorFlag) Set(text string) (err error) {
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty: leave it out to select all")
	}
	// One that is given again narrows the first.
	if f.Selector != nil {
		text = f.String() + "," + text
	}
	f.Selector, err = labels.Parse(text)
	return err
}

func (f *selectorFlag) selects(set map[string]string) bool {
	return f.Selector == nil || f.Matches(labels.Set(set))
}

// choiceFlag is one of a few words, in any letter case.
type choiceFlag[S ~string] struct {
	value   S
	choices []S
}

func (f *choiceFlag[S]) addTo(cmd *cobra.Command, name, usage string, choices ...S) {
	f.choices = choices
	cmd.Flags().Var(f, name, usage+": "+strings.Join(words(choices), ", "))
	completeFlag(cmd, name, cobra.FixedCompletions(words(choices), cobra.ShellCompDirectiveNoFileComp))
}

func (f *choiceFlag[S]) Type() string { return "string" }

func (f *choiceFlag[S]) String() string { return string(f.value) }

func (f *choiceFlag[S]) Set(text string) error {
	f.value = S(text)
	return manifest.OneOf("it", &f.value, f.choices...)
}

const (
	dryRunNone   = "none"
	dryRunClient = "client"
	dryRunServer = "server"
)

// dryRunFlag means client if it is given no value, as in kubectl.
type dryRunFlag struct{ choiceFlag[string] }

func (f *dryRunFlag) addTo(cmd *cobra.Command, usage string, choices ...string) {
	f.choiceFlag.addTo(cmd, "dry-run", usage, choices...)
	cmd.Flags().Lookup("dry-run").NoOptDefVal = dryRunClient
}

func words[S ~string](values []S) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}
