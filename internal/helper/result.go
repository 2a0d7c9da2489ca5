package helper

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Outcome is what came of one run. All but Signalled mean that the run sent no signal.
type Outcome string

const (
	// Signalled means that systemd was asked to reboot.
	Signalled Outcome = "Signalled"
	// OtherBoot means that the boot to end is not the present one.
	OtherBoot Outcome = "OtherBoot"
	// Expired means that the deadline had passed.
	Expired Outcome = "Expired"
	// NotSystemd means that PID 1 is some other program.
	NotSystemd Outcome = "NotSystemd"
	// Failed means bad arguments, a check that could not be made, or a refused signal.
	Failed Outcome = "Failed"
)

// maxMessageBytes keeps a report whole: the kubelet cuts at 4096 bytes, and
// JSON can spend six on one.
const maxMessageBytes = 512

// Result is the helper's report of one run.
type Result struct {
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message"`
}

func report(outcome Outcome, format string, args ...any) Result {
	return Result{Outcome: outcome, Message: fmt.Sprintf(format, args...)}
}

// ExitCode is 0 if the boot is ending or has ended, and 1 if it goes on.
func (r Result) ExitCode() int {
	if r.Outcome == Signalled || r.Outcome == OtherBoot {
		return 0
	}
	return 1
}

// Encode gives the result as a container's termination message.
func (r Result) Encode() string {
	if len(r.Message) > maxMessageBytes {
		r.Message = strings.ToValidUTF8(r.Message[:maxMessageBytes], "") + "..."
	}
	encoded, _ := json.Marshal(r) // Two strings always marshal.
	return string(encoded)
}

// Decode reads a termination message. It is false for anything that Encode did
// not write, such as a runtime's error or an outcome unknown to this version,
// because neither proves that no signal was sent.
func Decode(message string) (Result, bool) {
	var r Result
	if json.Unmarshal([]byte(message), &r) != nil {
		return Result{}, false
	}
	switch r.Outcome {
	case Signalled, OtherBoot, Expired, NotSystemd, Failed:
		return r, true
	default:
		return Result{}, false
	}
}
