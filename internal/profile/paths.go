package profile

import (
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// ownName is in the names of the host helper's units, and of its drop-in for the kubelet.
const ownName = "capi-reboot"

var (
	kernelDirectories = []string{"/proc", "/sys", "/dev"}
	ownDirectories    = []string{"/var/lib/" + ownName, "/run/" + ownName, "/var/run/" + ownName}
)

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
	for _, directory := range kernelDirectories {
		if within(name, directory) {
			return "must not be in " + directory + ", which holds no files that last: use /etc/sysctl.d, /etc/tmpfiles.d or /etc/udev/rules.d"
		}
	}
	for _, directory := range ownDirectories {
		if within(name, directory) || within(directory, name) {
			return "must leave " + directory + " alone, where the host keeps what it rolls back to: choose another path"
		}
	}
	if _, below, found := strings.Cut(name, "/systemd/"); found && strings.Contains(below, ownName) {
		return "must not have " + ownName + " in its name, as the host helper's own units and drop-ins do: choose another name"
	}
	return ""
}

func within(name, directory string) bool {
	return name == directory || strings.HasPrefix(name, directory+"/")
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
