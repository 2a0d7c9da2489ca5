package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// What became of one object.
const (
	changed   = "Changed"
	unchanged = "Unchanged"
	// kept means that someone else's hold was left as it is.
	kept    = "Kept"
	errored = "Error"
)

// change is one element of the JSON output of hold, release, cancel, pause and resume.
type change struct {
	target.Target `json:",inline"`
	Result        string `json:"result"`
	Message       string `json:"message"`
	// Notes are what else a person must know, such as that another hold still applies.
	Notes []string `json:"notes,omitempty"`
}

// changeOptions are those of a command that changes some objects.
type changeOptions struct {
	scopeFlags
	output format
}

func (o *changeOptions) addTo(a *app, cmd *cobra.Command, grammar target.Grammar) {
	o.addTargetsTo(a, cmd, grammar)
	o.output.addTo(cmd, formatText, formatJSON, formatYAML)
}

// changeEach goes on with the rest where one fails.
func changeEach(targets []target.Target, do func(target.Target) (result, message string, err error)) []change {
	changes := make([]change, len(targets))
	management.Each(len(targets), func(i int) {
		result, message, err := do(targets[i])
		if err != nil {
			result, message = errored, management.Cure(err).Error()
		}
		changes[i] = change{Target: targets[i], Result: result, Message: message}
	})
	return changes
}

// report prints the changes, and returns an error if any has failed.
func (o *changeOptions) report(cmd *cobra.Command, changes []change) error {
	var failed []string
	for _, c := range changes {
		switch {
		case c.Result == errored:
			failed = append(failed, c.Namespace+"/"+c.Name)
			display.Error(cmd.ErrOrStderr(), fmt.Errorf("%s: %s", c.Target, c.Message))
		case !o.output.structured():
			display.Line(cmd.OutOrStdout(), c.String()+" "+c.Message)
			for _, note := range c.Notes {
				display.Line(cmd.OutOrStdout(), "  "+note)
			}
		}
	}
	if o.output.structured() {
		if err := printStructured(cmd.OutOrStdout(), o.output, map[string][]change{"changes": changes}); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("%s failed for %d of %d: %s", cmd.Name(), len(failed), len(changes), prose.Names(failed))
	}
	return nil
}
