package hostspec

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Job is what one pod does.
type Job string

const (
	// Apply carries an Order out.
	Apply Job = "apply"
	// Settle needs only the order's ID. It finishes or rolls back what a run that died has left, and says what became
	// of the order. If the host has not seen that, it never acts on it afterwards.
	Settle Job = "settle"
	// Confirm is Settle for an order that was staged, once its boot has ended. If the end was only simulated, it
	// restarts the units instead.
	Confirm Job = "confirm"
	// Discard is Settle for an order that was staged, and whose reboot was called off. It puts the old files back,
	// unless the host has booted after all.
	Discard Job = "discard"
	// Probe looks for drift, and changes nothing.
	Probe Job = "probe"
)

// Outcome is what became of an order.
type Outcome string

const (
	// Applied means that the host has the bundle, and has passed its check.
	Applied Outcome = "Applied"
	// Staged means that it has the files, and checks them in its next boot.
	Staged Outcome = "Staged"
	// RolledBack means that the change or the check failed, and that the old state is back and passes the check.
	RolledBack Outcome = "RolledBack"
	// Broken means the same, but that the old state is not all back, or fails the check too.
	Broken Outcome = "Broken"
	// Refused means that nothing was changed, because the bundle does not suit this host.
	Refused Outcome = "Refused"
	// NotApplied means that the host is as it was, through no fault of the bundle's: the order came late or never,
	// was cut short or discarded, or found the host busy or its kubelet unhealthy.
	NotApplied Outcome = "NotApplied"
	// Mismatch means that nothing was changed, because the host has neither Order.From nor the bundle, or lacks a file
	// from an image that Order.Fetch leaves out.
	Mismatch Outcome = "Mismatch"
	// Probed is the answer to Probe.
	Probed Outcome = "Probed"
	// Unknown means that this run could not find out. Another may.
	Unknown Outcome = "Unknown"
)

// Valid reports whether the outcome is one of those above.
func (o Outcome) Valid() bool {
	return slices.Contains([]Outcome{Applied, Staged, RolledBack, Broken, Refused, NotApplied, Mismatch, Probed, Unknown}, o)
}

// Failed reports whether the outcome counts against the bundle.
func (o Outcome) Failed() bool {
	return o == RolledBack || o == Broken || o == Refused
}

// The kubelet cuts a termination message at 4096 bytes.
const maxReportBytes, maxMessageBytes = 4000, 512

// Report is a pod's termination message. It never holds the content of a file.
type Report struct {
	Outcome Outcome `json:"profileOutcome"`
	// Message says why, in a lower-case phrase.
	Message string `json:"message,omitempty"`
	// Checksum is that of the bundle which the host has now. One that is only staged does not count.
	Checksum string `json:"checksum,omitempty"`
	// Drift lists the keys that are no longer as they were made, or as many as fit. It comes with Applied and Probed.
	Drift []string `json:"drift,omitempty"`
	// RebootNeeded means that the host has booted with what it then rolled back.
	RebootNeeded bool `json:"rebootNeeded,omitempty"`
}

// Encode gives the report as a termination message.
func (r Report) Encode() string { return r.EncodeWithin(maxReportBytes) }

// EncodeWithin drops keys of drift, and then the message's end, until the report has at most so many bytes.
// One that the kubelet has cut cannot be read.
func (r Report) EncodeWithin(limit int) string {
	limit, r.Message = min(limit, maxReportBytes), prose.Cut(r.Message, maxMessageBytes)
	for {
		switch encoded, _ := json.Marshal(r); { // Strings and booleans always marshal.
		case len(encoded) <= limit || (len(r.Drift) == 0 && r.Message == ""):
			return string(encoded)
		case len(r.Drift) > 0:
			r.Drift = r.Drift[:len(r.Drift)-1]
		default:
			r.Message = strings.ToValidUTF8(r.Message[:len(r.Message)*3/4], "")
		}
	}
}

// Decode reads a termination message. It is false for anything that Encode did not write.
func Decode(message string) (Report, bool) {
	var r Report
	if json.Unmarshal([]byte(message), &r) != nil || !r.Outcome.Valid() {
		return Report{}, false
	}
	return r, true
}
