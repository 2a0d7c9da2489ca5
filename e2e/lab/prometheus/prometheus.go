// Package prometheus runs a real Prometheus on loopback.
package prometheus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/programs"
)

// Spec describes a Prometheus.
type Spec struct {
	// Dir takes its files. It must exist.
	Dir string
	// Rules are those of its one group, each as a line of YAML. They are evaluated five times a second.
	Rules []string
	// RuleFiles are loaded as well. Their paths are absolute.
	RuleFiles []string
	// Targets are scraped every second. Each is host:port.
	Targets []string
	// Jobs are further scrape configurations, each as a line of YAML.
	Jobs []string
	// Web is its web configuration, which sets up TLS and passwords.
	Web string
	// Flags are added to its own.
	Flags []string
}

// Server is a running Prometheus.
type Server struct {
	// Address is host:port.
	Address string

	process *process.Process
	release func()
}

// Start returns once Prometheus is ready for queries. Its rules may not have run yet.
func Start(ctx context.Context, progress io.Writer, spec Spec) (*Server, error) {
	paths, err := programs.Find(ctx, progress, programs.Prometheus)
	if err != nil {
		return nil, err
	}
	if err := spec.write(); err != nil {
		return nil, err
	}
	ports, release, err := process.ReservePorts(1)
	if err != nil {
		return nil, err
	}
	s := &Server{Address: ports[0].Address(), release: release}
	s.process, err = process.Command{Path: paths[programs.Prometheus], Log: spec.path("prometheus.log"), Args: append([]string{
		"--config.file=" + spec.path("config.yaml"), "--web.config.file=" + spec.path("web.yaml"),
		"--storage.tsdb.path=" + spec.path("data"), "--web.listen-address=" + s.Address,
	}, spec.Flags...)}.Start()
	if err == nil {
		err = s.process.WaitReady(ctx, spec.ready)
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Stop kills it. It may be called again.
func (s *Server) Stop() {
	s.process.Kill()
	s.release()
	s.release = func() {}
}

func (s Spec) write() error {
	files := make([]string, len(s.RuleFiles))
	for i, file := range s.RuleFiles {
		files[i] = strconv.Quote(file)
	}
	config := fmt.Sprintf(`global: {evaluation_interval: 200ms, scrape_interval: 1s}
rule_files: [rules.yaml, %s]
scrape_configs: [{job_name: lab, static_configs: [{targets: [%s]}]}, %s]
`, strings.Join(files, ", "), strings.Join(s.Targets, ", "), strings.Join(s.Jobs, ", "))
	rules := fmt.Sprintf("groups: [{name: lab, rules: [%s]}]\n", strings.Join(s.Rules, ", "))
	return errors.Join(
		os.WriteFile(s.path("config.yaml"), []byte(config), 0o600),
		os.WriteFile(s.path("rules.yaml"), []byte(rules), 0o600),
		os.WriteFile(s.path("web.yaml"), []byte(s.Web), 0o600),
	)
}

// ready goes by the log, which needs none of the credentials that a request might.
func (s Spec) ready(context.Context) error {
	log, err := os.ReadFile(s.path("prometheus.log"))
	if err == nil && !strings.Contains(string(log), "ready to receive web requests") {
		return errors.New("it has not said that it is ready")
	}
	return err
}

func (s Spec) path(name string) string { return filepath.Join(s.Dir, name) }
