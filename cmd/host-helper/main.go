// Command host-helper reboots the node that it runs on, if that is still wanted.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

func main() {
	result := helper.Run(os.Args[1:], helper.Linux{Proc: "/proc"})
	// If the file cannot be written, the kubelet takes the log in its place,
	// so the report must be all that is printed.
	_ = writeTerminationLog(result.Encode())
	fmt.Println(result.Encode())
	os.Exit(result.ExitCode())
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
