package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// releaseVersion is set by the linker, in a release.
var releaseVersion string

// version is the release, or else the tag or commit that Go stamped into the binary.
func version() string {
	stamped := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		stamped = info.Main.Version
	}
	return fmt.Sprintf("clusterctl-reboot %s %s %s/%s", cmp.Or(releaseVersion, stamped, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
