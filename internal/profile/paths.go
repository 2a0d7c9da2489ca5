package profile

import (
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// ownPrefix begins the names of the host helper's units, those of later releases too.
const ownPrefix = "capi-reboot-"

// uncleanPath gives the cure for a path that is not absolute and clean, and is empty for one that is.
func uncleanPath(name string) string {
	switch {
	case !printable(name):
		return "must hold no line break or other control character"
	case !path.IsAbs(name):
		return "must be absolute: begin it with /"
	case strings.HasSuffix(name, "/"):
		return "must name a file, not a directory: add the file's name"
	case path.Clean(name) != name:
		return fmt.Sprintf("must be clean, with no //, . or ..: write %q", path.Clean(name))
	default:
		return ""
	}
}

// reservedPath says why no profile may write to a clean path, if so.
func reservedPath(name string) string {
	if why := layout.ReservedPath(name); why != "" {
		return "must be changed: " + why
	}
	if _, below, found := strings.Cut(name, "/systemd"); found && strings.Contains(below, "/"+ownPrefix) {
		return "must be changed: names that begin with " + ownPrefix + " are kept for the host helper's units"
	}
	return ""
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

func (p *Profile) checkNesting() {
	for _, key := range sortedKeys(p.claims) {
		if outer := p.fileAbove(key); outer != "" {
			p.fail(field.Forbidden(p.claims[key].at, fmt.Sprintf("%s needs a directory where %s sets %s: change one of the paths",
				Describe(key), p.claims[outer].at, Describe(outer))))
		}
	}
}

// fileAbove returns the key of the profile's file that stands where another key needs a directory, if there is one.
func (p *Profile) fileAbove(key string) string {
	if !strings.HasPrefix(key, hostspec.FileKey) {
		return ""
	}
	for i := range key {
		if key[i] == '/' && i > len(hostspec.FileKey) && p.claims[key[:i]] != nil {
			return key[:i]
		}
	}
	return ""
}
