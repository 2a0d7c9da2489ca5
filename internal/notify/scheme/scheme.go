// Package scheme says which kinds of URL can be notified. It stands alone so that the command links no sender.
package scheme

import (
	"slices"
	"strings"
)

// Pasted reports whether a URL with this scheme is a webhook's own address, as its service shows it.
func Pasted(scheme string) bool {
	protocol, _, _ := strings.Cut(scheme, "+")
	return protocol == "http" || protocol == "https"
}

// Supported reports whether messages can be sent to a URL with this scheme, which is in lower case.
func Supported(scheme string) bool {
	return Pasted(scheme) || slices.Contains([]string{"slack", "teams", "teams+https", "generic", "generic+http", "generic+https"}, scheme)
}
