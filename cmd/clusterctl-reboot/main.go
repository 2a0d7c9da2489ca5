// Command clusterctl-reboot asks for reboots of Cluster API Machines, and shows how they stand.
// It is a plugin of clusterctl and, under the name kubectl-reboot, of kubectl.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
)

// Exit codes, beside 0.
const (
	exitError       = 1
	exitFailed      = 2
	exitCancelled   = 3
	exitTimedOut    = 4
	exitLeft        = 5 // cleanup has left what is not safe to remove yet
	exitInterrupted = 130
)

// ending is an error with an exit code of its own.
type ending struct {
	code int
	text string
}

func (e ending) Error() string { return e.text }

func main() {
	// The libraries log errors that they also return.
	klog.SetLogger(klog.Logger{})
	ctrllog.SetLogger(klog.Background())

	program := filepath.Base(os.Args[0])
	root := newRootCommand(program)
	// kubectl asks a program of this name to complete a plugin's arguments.
	if strings.HasPrefix(program, "kubectl_complete-") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	err := root.Execute()
	if end := (ending{}); errors.As(err, &end) {
		display.Line(os.Stderr, end.text)
		os.Exit(end.code)
	}
	if err != nil {
		display.Error(os.Stderr, err)
		os.Exit(exitError)
	}
}

// app is what all commands share.
type app struct {
	// program is how the command is typed.
	program string
	kube    *genericclioptions.ConfigFlags
}

func newRootCommand(program string) *cobra.Command {
	use, a := "clusterctl-reboot", &app{program: "clusterctl-reboot", kube: genericclioptions.NewConfigFlags(true)}
	if strings.HasPrefix(program, "kubectl") {
		use, a.program = "kubectl-reboot", "kubectl reboot"
	}
	root := &cobra.Command{
		Use:           use,
		Short:         "Ask for reboots of Cluster API Machines, and see how they stand",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.program},
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see `%s --help`)", err, cmd.CommandPath())
	})
	// Each command has its own -n, which for windows is a count. Nothing is cached.
	a.kube.Namespace, a.kube.CacheDir = nil, nil
	a.kube.AddFlags(root.PersistentFlags())
	completeFlag(root, "context", a.completeContexts)
	root.AddCommand(
		a.statusCommand(), a.whyCommand(), a.planCommand(), a.historyCommand(), a.windowsCommand(),
		a.requestCommand(), a.waitCommand(), a.cancelCommand(), a.pauseCommand(true), a.pauseCommand(false), a.holdCommand(), a.releaseCommand(),
		a.cleanupCommand(), a.importCommand(),
		&cobra.Command{
			Use:   "version",
			Short: "Print the version",
			Args:  cobra.NoArgs,
			Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), root.Version) },
		})
	return root
}

// examples puts the program's name before each.
func (a *app) examples(lines ...string) string {
	return "  " + a.program + " " + strings.Join(lines, "\n  "+a.program+" ")
}
