package tilt_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
)

// session is a running `tilt up`.
type session struct {
	*process.Process
	desk          *desk
	port, logFile string
}

func (d *desk) up(tiltfile string, args ...string) *session {
	GinkgoHelper()
	ports, release, err := process.ReservePorts(1)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(release)
	s := &session{desk: d, port: "--port=" + ports[0].String(), logFile: filepath.Join(d.dir, "tilt-"+ports[0].String()+".log")}
	s.Process = must(process.Command{
		Path: d.tilt, Args: append([]string{"up", "--stream", "--file", tiltfile, s.port, "--"}, args...), Env: d.env, Log: s.logFile,
	}.Start())
	DeferCleanup(func() {
		s.Stop()
		GinkgoWriter.Println(s.log())
	})
	return s
}

// log is what Tilt has shown so far.
func (s *session) log() string { return string(must(os.ReadFile(s.logFile))) }

func (s *session) ask(ctx context.Context, args ...string) ([]byte, error) {
	return s.desk.output(ctx, s.desk.dir, s.desk.tilt, append(args, s.port)...)
}

// status is that of a resource in Tilt's user interface.
type status struct {
	UpdateStatus, RuntimeStatus string
	LocalResourceInfo           struct{ PID int }
}

func beGreen() OmegaMatcher {
	return And(HaveField("UpdateStatus", "ok"), HaveField("RuntimeStatus", BeElementOf("ok", "not_applicable")))
}

// await waits until a resource's status matches. Unless the matcher is for a failed update, that ends the wait.
func (s *session) await(ctx context.Context, resource string, matcher OmegaMatcher) status {
	GinkgoHelper()
	var answer struct{ Status status }
	Eventually(ctx, func() (status, error) {
		if err := s.Err(); err != nil {
			return status{}, StopTrying("Tilt has ended").Wrap(err)
		}
		output, err := s.ask(ctx, "get", "uiresource", resource, "--output=json")
		if err == nil {
			answer.Status = status{}
			err = json.Unmarshal(output, &answer)
		}
		if err == nil && answer.Status.UpdateStatus == "error" && !must(matcher.Match(answer.Status)) {
			err = StopTrying("the update of " + resource + " has failed")
		}
		return answer.Status, err
	}).Should(matcher)
	return answer.Status
}
