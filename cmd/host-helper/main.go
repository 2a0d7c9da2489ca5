// Command host-helper probes the node that it runs on, updates it, or reboots it if that is still wanted.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/linux"
)

func main() {
	message, exitCode := run(os.Args[1:])
	if message != "" {
		// If the file cannot be written, the kubelet takes the log in its place,
		// so the report must be all that is printed.
		_ = writeTerminationLog(message)
		fmt.Println(message)
	}
	os.Exit(exitCode)
}

func run(args []string) (message string, exitCode int) {
	if !hostapply.IsCommand(args) {
		return helper.Main(helper.WithEnvironment(args, os.Getenv), helper.Linux{Proc: "/proc", Root: helper.HostRoot})
	}
	root := helper.HostRoot
	if slices.Equal(args[1:], []string{layout.Guard}) {
		root = "/"
	}
	// A signal just ends the program, which is safe at every step.
	return hostapply.Main(context.Background(), args, linux.New("/proc", root), func(path string) string { return path })
}

// writeTerminationLog never creates the file: outside a pod there is none.
func writeTerminationLog(message string) error {
	file, err := os.OpenFile(helper.TerminationLog, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(message)
	return errors.Join(err, file.Close())
}
