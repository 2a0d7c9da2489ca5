// Command host-helper probes the node that it runs on, or reboots it if that is still wanted.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

func main() {
	message, exitCode := helper.Main(helper.WithEnvironment(os.Args[1:], os.Getenv), helper.Linux{Proc: "/proc", Root: helper.HostRoot})
	// If the file cannot be written, the kubelet takes the log in its place,
	// so the report must be all that is printed.
	_ = writeTerminationLog(message)
	fmt.Println(message)
	os.Exit(exitCode)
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
