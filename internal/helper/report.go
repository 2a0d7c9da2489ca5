package helper

import "encoding/json"

// Answer says whether a host needs a reboot.
type Answer string

// The answers. A check that could not be made is Unknown, never No.
const (
	Yes     Answer = "Yes"
	No      Answer = "No"
	Unknown Answer = "Unknown"
)

// Report is what one probe found.
type Report struct {
	// BootID is the boot that was probed. It is empty only if it could not be read, and then Need is Unknown.
	BootID string `json:"bootID"`
	Need   Answer `json:"need"`
	// Message says why, in a lower-case phrase that stays the same while the cause does.
	Message string `json:"message"`
	// Busy names the package manager that is at work, if one is.
	Busy          string `json:"busy,omitempty"`
	UptimeSeconds int64  `json:"uptimeSeconds,omitempty"`
	// Stamp changes whenever a file that shows the need does. It is empty if no file shows it.
	Stamp string `json:"stamp,omitempty"`
	// AgeSeconds is how long ago the newest such file changed, by the host's clock. It may be negative.
	AgeSeconds int64 `json:"ageSeconds,omitempty"`
}

// Encode gives the report as a container's termination message.
func (r Report) Encode() string {
	r.Message = cut(r.Message)
	encoded, _ := json.Marshal(r) // Strings and numbers always marshal.
	return string(encoded)
}

// DecodeReport reads a termination message. It is false for anything that Encode did not write.
func DecodeReport(message string) (Report, bool) {
	var r Report
	if json.Unmarshal([]byte(message), &r) != nil || (r.Need != Yes && r.Need != No && r.Need != Unknown) {
		return Report{}, false
	}
	return r, true
}
