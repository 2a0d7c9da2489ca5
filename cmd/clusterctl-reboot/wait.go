package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/follow"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
)

const exitCodesHelp = `A wait exits 0 if all succeeded, 2 if any failed, else 4 if --timeout passed, else 3 if any was cancelled.
Ctrl-C ends it with 130, and cancels nothing.`

type waitOptions struct {
	scopeFlags
	timeout durationFlag
	output  format
}

func (o *waitOptions) addTo(a *app, cmd *cobra.Command, grammar target.Grammar) {
	o.addTargetsTo(a, cmd, grammar)
	o.output.addTo(cmd, formatText, formatName, formatJSON, formatYAML)
	cmd.Flags().Var(&o.timeout, "timeout", "how long to wait, such as 2h; 0 is for ever")
}

func (a *app) waitCommand() *cobra.Command {
	o := &waitOptions{}
	cmd := &cobra.Command{
		Use:   "wait (NAME | KIND/NAME)... | --all | -A",
		Short: "Show the progress of requests until they end",
		Long: "Show the progress of requests until they end, as request --wait does. " + requestsHelp +
			"\nFor a named target with no unfinished request, the latest counts.\n\n" + exitCodesHelp,
		Example: a.examples("wait rollingreboot/md-0-7xk2p --timeout 2h", "wait -A"),
		RunE:    o.run,
	}
	o.addTo(a, cmd, anyRequests)
	return cmd
}

func (o *waitOptions) run(cmd *cobra.Command, args []string) error {
	s, err := o.findRequests(cmd, anyRequests, args)
	if err != nil {
		return err
	}
	requests, idle := target.Requests(s.targets, s.set)
	// A pass that failed just before the wait began must not pass for a success.
	if !s.sweeping {
		if requests, err = target.AddLatest(requests, idle, s.set); err != nil {
			return err
		}
	}
	if len(requests) == 0 {
		display.Line(cmd.ErrOrStderr(), "There is no unfinished request to wait for")
		return o.printObjects(cmd, s, nil)
	}
	for _, request := range requests {
		o.printName(cmd, request)
	}
	return o.follow(cmd, s, requests)
}

// printName reports whether -o name has asked for it.
func (o *waitOptions) printName(cmd *cobra.Command, request target.Target) bool {
	asked := o.output.chosen == formatName && request.Name != ""
	if asked {
		display.Line(cmd.OutOrStdout(), request.Kind.Word()+"."+rebootv1.Group+"/"+request.Name)
	}
	return asked
}

// progress keeps standard output free for an answer that a program reads.
func (o *waitOptions) progress(cmd *cobra.Command) io.Writer {
	if o.output.chosen == formatText {
		return cmd.OutOrStdout()
	}
	return cmd.ErrOrStderr()
}

func (o *waitOptions) follow(cmd *cobra.Command, s selection, requests []target.Target) error {
	interrupted, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx := interrupted
	if o.timeout.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.timeout.Duration)
		defer cancel()
	}
	outcome, err := follow.Wait(ctx, s, requests, o.progress(cmd))
	goesOn := fmt.Sprintf("Nothing is cancelled: the requests go on, and `%[1]s wait` or `%[1]s cancel` takes their names", o.program)
	if err != nil {
		return fmt.Errorf("cannot wait: %w. %s", err, goesOn)
	}
	switch err := o.printObjects(cmd, s, outcome.Objects); {
	case err != nil:
		return err
	case outcome.Result == follow.Succeeded:
		display.Line(o.progress(cmd), "Done: "+outcome.Summary)
		return nil
	case interrupted.Err() != nil:
		return ending{exitInterrupted, "Stopped waiting: " + outcome.Summary + ". " + goesOn}
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		code := exitTimedOut
		if outcome.Result == follow.Failed {
			code = exitFailed
		}
		return ending{code, fmt.Sprintf("Timed out after %s: %s. %s", o.timeout, outcome.Summary, goesOn)}
	case outcome.Result == follow.Failed:
		return ending{exitFailed, "Failed: " + outcome.Summary}
	}
	return ending{exitCancelled, "Cancelled: " + outcome.Summary}
}

// printObjects prints the one request of one named target as itself, and else a List, however small the fleet is.
// It prints nothing for people.
func (o *waitOptions) printObjects(cmd *cobra.Command, s selection, objects []client.Object) error {
	if !o.output.structured() {
		return nil
	}
	for _, object := range objects {
		object.GetObjectKind().SetGroupVersionKind(rebootv1.GroupVersion.WithKind(string(kindOf(object))))
		object.SetManagedFields(nil)
	}
	if len(objects) == 1 && len(s.targets) == 1 && !s.sweeping {
		return printStructured(cmd.OutOrStdout(), o.output, objects[0])
	}
	return printStructured(cmd.OutOrStdout(), o.output, struct {
		metav1.TypeMeta `json:",inline"`
		Items           []client.Object `json:"items"`
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, append([]client.Object{}, objects...)})
}
