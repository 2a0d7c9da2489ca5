// Command lab runs the lab for a person: up and down leave it running, demo shows a rolling reboot, and tilt serves the Tiltfile.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

const (
	deploymentName = "md-0"
	workerCount    = 6
)

// demoCluster is what both up and demo create.
func demoCluster() lab.ClusterSpec {
	return lab.ClusterSpec{
		Namespace:          "default",
		Name:               "demo",
		ControlPlane:       3,
		Workers:            []lab.Workers{{Name: deploymentName, Replicas: workerCount}},
		HealthCheckTimeout: 30 * time.Second,
		// Slow enough that a person sees each step.
		Behavior: simnode.Behavior{
			ShutdownDelay: time.Second, BootTime: 4 * time.Second, ReadyDelay: time.Second,
			PodStartTime: time.Second, PodStopTime: time.Second,
		},
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newCommand().ExecuteContext(ctx)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "lab",
		Short:             "Run the add-on against real Cluster API and simulated machines",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	background := subcommand(superviseCommand, "Run the lab until told to stop; up starts this", supervise)
	background.Hidden = true
	root.AddCommand(
		subcommand("up", "Start the lab in the background, with its files in .lab/", up),
		subcommand("down", "Stop the lab that up started", down),
		subcommand("demo", "Roll a reboot over six Machines in a lab of its own, then tear it down", demo),
		background,
		tiltCommand(),
	)
	return root
}

func subcommand(name, summary string, run func(context.Context, io.Writer) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: summary, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return run(command.Context(), command.OutOrStdout()) },
	}
}

func say(out io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(out, format+"\n", args...)
}
