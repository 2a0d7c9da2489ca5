package helper

import (
	"encoding/json"
	"fmt"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Outcome is what came of one run. All but Signalled and Unconfirmed prove that the run asked for no reboot.
type Outcome string

const (
	// Signalled means that the host was asked to reboot, by whichever method.
	Signalled Outcome = "Signalled"
	// Unconfirmed means that something was started or sent, and there is no telling whether the host reboots.
	Unconfirmed Outcome = "Unconfirmed"
	// Simulated means that the sentinel files were cleared in place of a reboot.
	Simulated Outcome = "Simulated"
	// Busy means that a package manager is at work, or that an inhibitor blocks the shutdown.
	Busy Outcome = "Busy"
	// OtherBoot means that the boot to end is not the present one.
	OtherBoot Outcome = "OtherBoot"
	// Expired means that the deadline had passed.
	Expired Outcome = "Expired"
	// NotSystemd means that PID 1 is some other program.
	NotSystemd Outcome = "NotSystemd"
	// Failed means bad arguments, a check that could not be made, or a request that was refused.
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

// ExitCode is 0 if the run did its job or had none left to do, and otherwise 1.
func (r Result) ExitCode() int {
	if r.Outcome == Signalled || r.Outcome == Simulated || r.Outcome == OtherBoot {
		return 0
	}
	return 1
}

// Encode gives the result as a container's termination message.
func (r Result) Encode() string {
	r.Message = cut(r.Message)
	encoded, _ := json.Marshal(r) // Two strings always marshal.
	return string(encoded)
}

func cut(message string) string {
	return prose.Cut(message, maxMessageBytes)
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
	case Signalled, Unconfirmed, Simulated, Busy, OtherBoot, Expired, NotSystemd, Failed:
		return r, true
	default:
		return Result{}, false
	}
}
