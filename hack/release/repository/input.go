package repository

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/version"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util/container"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
)

const (
	// DefaultVersion is built unless another is given.
	DefaultVersion = "v0.1.0"

	// DefaultImage names no registry of a stranger's: it is found only on nodes that have imported the archive.
	DefaultImage = "localhost/cluster-api-addon-provider-reboot"
)

// Platform is a system and an architecture, as Go names them.
type Platform struct{ System, Architecture string }

func (p Platform) String() string { return p.System + "/" + p.Architecture }

// Platforms are those of a whole release.
var Platforms = []Platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"}}

// CommandFile names the command for a platform.
func CommandFile(p Platform) string {
	file := "clusterctl-reboot-" + p.System + "-" + p.Architecture
	if p.System == "windows" {
		file += ".exe"
	}
	return file
}

// ParsePlatforms reads a list of some of Platforms. An empty one means all.
func ParsePlatforms(text string) ([]Platform, error) {
	var chosen []Platform
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		system, spelling, _ := strings.Cut(strings.ToLower(word), "/")
		architecture, err := scratch.ParseArchitecture(spelling)
		platform := Platform{strings.Replace(system, "macos", "darwin", 1), architecture}
		if err != nil || !slices.Contains(Platforms, platform) {
			return nil, fmt.Errorf("platform %q is not one of %s", word, Platforms)
		}
		if !slices.Contains(chosen, platform) {
			chosen = append(chosen, platform)
		}
	}
	if len(chosen) == 0 {
		return Platforms, nil
	}
	return chosen, nil
}

// parseVersion accepts only what clusterctl will install and a registry will take as a tag.
func parseVersion(text string, metadataFile []byte) (string, error) {
	parsed, err := version.ParseSemantic(strings.TrimLeft(cmp.Or(strings.TrimSpace(text), DefaultVersion), "vV"))
	if err != nil {
		return "", fmt.Errorf("version %q is not of the form v1.2.3 or v1.2.3-rc.1", text)
	}
	if parsed.BuildMetadata() != "" {
		return "", fmt.Errorf("version %q cannot be an image's tag: write - in place of +", text)
	}
	var metadata clusterctlv1.Metadata
	if err := yaml.UnmarshalStrict(metadataFile, &metadata); err != nil {
		return "", fmt.Errorf("%s: %w", MetadataFile, err)
	}
	if metadata.GetReleaseSeriesForVersion(parsed) == nil {
		return "", fmt.Errorf("version %q is in no release series: add major %d, minor %d to %s", text, parsed.Major(), parsed.Minor(), MetadataFile)
	}
	return "v" + parsed.String(), nil
}

// parseImage reads the name as clusterctl will, which assumes no registry.
func parseImage(text, tag string) (string, error) {
	image, err := container.ImageFromString(cmp.Or(strings.TrimSpace(text), DefaultImage))
	if err != nil {
		return "", fmt.Errorf("image %q is not of the form registry.example/name[:tag], with the registry's host and in lower case: %w", text, err)
	}
	if image.Digest != "" {
		return "", fmt.Errorf("image %q has a digest, which is not known before the build: give a tag, and the digest in CAPI_REBOOT_IMAGE when you install", text)
	}
	image.Tag = cmp.Or(image.Tag, tag)
	return image.String(), nil
}
