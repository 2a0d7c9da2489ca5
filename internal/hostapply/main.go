// Package hostapply gives a host the files, units and kubelet settings of its profiles, or leaves it as it was.
//
// It imports nothing from Kubernetes, so that the helper stays small.
package hostapply

import (
	"context"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// IsCommand reports whether args, those after the program's name, are for Main.
func IsCommand(args []string) bool { return len(args) > 0 && args[0] == layout.Command }

// Main is the whole program, and gives its termination message. Once ctx has ended it changes nothing more, as if killed.
func Main(_ context.Context, _ []string, _ Host, _ Files) (message string, exitCode int) {
	return hostspec.Report{Outcome: hostspec.Unknown}.Encode(), 1
}
