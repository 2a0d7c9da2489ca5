// Command clusterctl-reboot shows when maintenance windows open and which Machines may reboot.
// It is a plugin of clusterctl and, under the name kubectl-reboot, of kubectl.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

func main() {
	if err := newRootCommand(filepath.Base(os.Args[0])).Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func newRootCommand(program string) *cobra.Command {
	use, shown := "clusterctl-reboot", "clusterctl-reboot"
	if strings.HasPrefix(program, "kubectl-") {
		use, shown = "kubectl-reboot", "kubectl reboot"
	}
	root := &cobra.Command{
		Use:           use,
		Short:         "Show when maintenance windows open and which Cluster API Machines may reboot",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: shown},
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see `%s --help`)", err, cmd.CommandPath())
	})
	root.AddCommand(newWindowsCommand(shown), newPlanCommand(shown), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), root.Version) },
	})
	return root
}

// version is the tag or commit that Go stamped into the binary.
func version() string {
	release := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		release = info.Main.Version
	}
	return fmt.Sprintf("clusterctl-reboot %s %s %s/%s", release, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
