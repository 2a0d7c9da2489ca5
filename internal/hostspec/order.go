// Package hostspec is what the manager and the host helper tell each other about a host's configuration.
//
// It imports nothing from Kubernetes, so that the helper stays small.
package hostspec

import (
	"encoding/json"
	"strings"
	"time"
)

// Bundle is all that a host is to have. Whatever an earlier one had and this one lacks is put back as it was.
type Bundle struct {
	// Checksum stands for the rest. It is empty if there is nothing.
	Checksum string `json:"checksum,omitempty"`
	// Files are sorted by path, and include those of units.
	Files []File `json:"files,omitempty"`
	// Units are those that are to be enabled and running, or neither.
	Units []Unit `json:"units,omitempty"`
	// KubeletConfig is a JSON object to merge over the node's own.
	KubeletConfig json.RawMessage `json:"kubeletConfig,omitempty"`
	// KubeletArgs follow the node's own. Each is --name=value.
	KubeletArgs []string `json:"kubeletArgs,omitempty"`
}

// File is one regular file.
type File struct {
	Path string `json:"path"`
	// Mode is as chmod takes it.
	Mode uint32 `json:"mode"`
	// User and Group are the host's names, or numbers.
	User  string `json:"user"`
	Group string `json:"group"`
	// Content counts unless Image is set. It may be secret.
	Content []byte     `json:"content,omitempty"`
	Image   *ImageFile `json:"image,omitempty"`
}

// ImageFile is a file in an image.
type ImageFile struct {
	Reference string `json:"reference"`
	Path      string `json:"path"`
}

// Unit is the state of a systemd unit.
type Unit struct {
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
}

// Order tells a host to take a bundle. It travels in a Secret.
type Order struct {
	// ID names one try. A host acts on it at most once, and afterwards gives the same answer to it.
	ID string `json:"id"`
	// Nothing is begun in a boot other than BootID, or from Deadline on.
	BootID   string    `json:"bootID"`
	Deadline time.Time `json:"deadline"`
	// From is the checksum that the host is believed to have, which the action was chosen for. With AnyFrom it
	// was chosen for the worst case.
	From    string `json:"from,omitempty"`
	AnyFrom bool   `json:"anyFrom,omitempty"`
	// Stage writes the files and leaves the rest, and the check, to the next boot.
	Stage bool `json:"stage,omitempty"`
	// Restart names the units whose files change. Those that do not run, and are not to, are left alone.
	Restart []string `json:"restart,omitempty"`
	// Fetch lists the paths whose files the pod has copied out of their images. The others have not changed.
	Fetch []string `json:"fetch,omitempty"`
	// Repair lists keys, as in Report.Drift, to write although the bundle has not changed them.
	Repair []string `json:"repair,omitempty"`
	// CheckSeconds is how long the restarted units and the kubelet get to be healthy.
	CheckSeconds int32  `json:"checkSeconds"`
	Bundle       Bundle `json:"bundle"`
}

// KubeletUnit is restarted for a change of KubeletConfig or KubeletArgs.
const KubeletUnit = "kubelet.service"

// A key names one thing that a profile can claim. It is one of these and then the thing's name.
const (
	// FileKey is followed by a path, and UnitKey by the name of a unit that is enabled or disabled.
	FileKey = "file:"
	UnitKey = "unit:"
	// ConfigKey is followed by a field of the kubelet's configuration, and ArgKey by a flag. A host knows only
	// the whole of each, and so reports their drift under the bare prefix.
	ConfigKey = "kubelet.config:"
	ArgKey    = "kubelet.arg:"
	// LabelKey is followed by a label's key, and TaintKey by KEY:EFFECT. These two are the Node's, not the host's.
	LabelKey = "label:"
	TaintKey = "taint:"
)

// OnNode reports whether a key is applied through the API.
func OnNode(key string) bool {
	return strings.HasPrefix(key, LabelKey) || strings.HasPrefix(key, TaintKey)
}

// Covers reports whether drift that was reported under one key concerns another.
func Covers(drifted, key string) bool {
	return drifted == key || ((drifted == ConfigKey || drifted == ArgKey) && strings.HasPrefix(key, drifted))
}
