package helper

import (
	"fmt"
	"hash/fnv"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// finding is the answer of one check, with the files that show a need.
type finding struct {
	need    Answer
	message string
	files   []fs.FileInfo
}

func failed(err error) finding { return finding{need: Unknown, message: err.Error()} }

// Probe does the checks in args, which are those after the program's name.
func Probe(args []string, h Host) Report {
	bootID, err := ReadBootID(h)
	if err != nil {
		return Report{Need: Unknown, Message: err.Error()}
	}
	r := Report{BootID: bootID, Need: Unknown, UptimeSeconds: uptimeSeconds(h.Procfs())}
	checks, timeout, err := parseChecks(args)
	if err != nil {
		r.Message = fmt.Sprintf("%v; %s", err, probeUsage)
		return r
	}
	if err := CheckMounted(h.Files(), HostRoot); err != nil {
		r.Message = err.Error()
		return r
	}
	var findings []finding
	// This comes before the command, which may be a package manager itself.
	if r.Busy, err = busyUnder(h.Files()); err != nil {
		findings = append(findings, failed(err))
	}
	sum := sumUp(append(findings, checks.run(h, timeout)...))
	r.Need, r.Message = sum.need, prose.Text(sum.message)
	r.Stamp, r.AgeSeconds = stamp(sum.files, h.Now())
	return r
}

// busyUnder reads the host's own /proc, which spares the probe hostPID.
func busyUnder(root fs.FS) (string, error) {
	proc, err := fs.Sub(root, "proc")
	if err != nil {
		return "", err
	}
	return PackageManagerAtWork(proc)
}

func (c Checks) run(h Host, timeout time.Duration) (findings []finding) {
	for _, sentinel := range c.Sentinels {
		findings = append(findings, checkSentinel(h.Files(), sentinel))
	}
	if c.NewerKernel {
		findings = append(findings, checkKernel(h))
	}
	if len(c.Command) > 0 {
		findings = append(findings, c.checkCommand(h, timeout))
	}
	return findings
}

func (c Checks) checkCommand(h Host, timeout time.Duration) finding {
	exit, err := execute(h, c.Command, timeout)
	if err != nil {
		return failed(err)
	}
	message := fmt.Sprintf("%s exited with %d", c.Command[0], exit.Code)
	switch code := int32(exit.Code); {
	case slices.Contains(c.NeededExitCodes, code):
		return finding{need: Yes, message: message}
	case slices.Contains(c.NotNeededExitCodes, code), len(c.NotNeededExitCodes) == 0 && code == 0:
		return finding{need: No, message: message}
	default:
		return finding{need: Unknown, message: message + ", which is listed neither as needed nor as not needed"}
	}
}

// sumUp joins the findings that have the strongest answer.
func sumUp(findings []finding) finding {
	for _, need := range []Answer{Yes, Unknown, No} {
		var messages []string
		var files []fs.FileInfo
		for _, f := range findings {
			if f.need == need && !slices.Contains(messages, f.message) {
				messages, files = append(messages, f.message), append(files, f.files...)
			}
		}
		if len(messages) > 0 {
			return finding{need: need, message: strings.Join(messages, "; "), files: files}
		}
	}
	return finding{need: Unknown, message: "nothing was checked"}
}

func stamp(files []fs.FileInfo, now time.Time) (text string, ageSeconds int64) {
	if len(files) == 0 {
		return "", 0
	}
	hash := fnv.New64a()
	for _, file := range files {
		_, _ = fmt.Fprintln(hash, file.Name(), file.Size(), file.ModTime().UnixNano()) // A hash takes every write.
	}
	newest := slices.MaxFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return strconv.FormatUint(hash.Sum64(), 36), int64(now.Sub(newest.ModTime()) / time.Second)
}

// uptimeSeconds gives 0 if it cannot tell.
func uptimeSeconds(proc fs.FS) int64 {
	content, _ := fs.ReadFile(proc, "uptime")
	whole, _, _ := strings.Cut(string(content), ".")
	seconds, _ := strconv.ParseInt(whole, 10, 64)
	return seconds
}
