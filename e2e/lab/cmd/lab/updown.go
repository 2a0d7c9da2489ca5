package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

const (
	pollInterval = 200 * time.Millisecond
	stopTimeout  = 30 * time.Second
)

const instructions = `The lab is up. From the top of the repository:

  export PATH="$PWD/.lab/bin:$PATH" KUBECONFIG="$PWD/.lab/management.kubeconfig"
  kubectl get machines
  kubectl annotate --overwrite machinedeployment md-0 reboot.cluster.x-k8s.io/requested-at=$(date -u +%FT%TZ)
  kubectl get machinereboots --watch
  kubectl --kubeconfig .lab/demo.kubeconfig get nodes

Logs are in .lab/logs.`

func up(ctx context.Context, out io.Writer) error {
	dir, err := findStateDir()
	if err != nil {
		return err
	}
	unlock, err := workspace.Lock(ctx, dir.path("up.lock"), func() { say(out, "Waiting for another command that is starting the lab") })
	if err != nil {
		return err
	}
	defer unlock()

	switch running, err := dir.supervised(); {
	case err != nil:
		return err
	case !running:
		if err := startSupervisor(ctx, out, dir); err != nil {
			return err
		}
	case dir.ready():
		say(out, "The lab was already running. To run changed code, stop it first.")
	default:
		return errors.New(`a lab is still starting or stopping: try again shortly, or end it with "make lab-down"`)
	}
	say(out, `%s "make lab-down" stops it.`, instructions)
	return nil
}

func startSupervisor(ctx context.Context, out io.Writer, dir stateDir) error {
	dir.clear()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.Create(dir.path(logFile))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	supervisor := exec.Command(self, superviseCommand)
	supervisor.Dir = filepath.Dir(string(dir))
	supervisor.Stdout, supervisor.Stderr = log, log
	// A session of its own lets it outlive the terminal.
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := supervisor.Start(); err != nil {
		return err
	}
	return follow(ctx, out, dir, supervisor)
}

// follow shows the supervisor's log until the lab is ready. If interrupted, it takes the half-started lab down.
func follow(ctx context.Context, out io.Writer, dir stateDir, supervisor *exec.Cmd) error {
	log, err := os.Open(dir.path(logFile))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	show := func() { _, _ = io.Copy(out, log) }
	defer show()

	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = supervisor.Wait() // Its log says why.
	}()
	for !dir.ready() {
		select {
		case <-ended:
			return errors.New("the lab did not start")
		case <-ctx.Done():
			_ = supervisor.Process.Signal(syscall.SIGTERM)
			<-ended
			return ctx.Err()
		case <-time.After(pollInterval):
			show()
		}
	}
	return nil
}

func down(ctx context.Context, out io.Writer) error {
	dir, err := findStateDir()
	if err != nil {
		return err
	}
	running, err := dir.supervised()
	if err != nil {
		return err
	}
	if !running {
		dir.clear()
		say(out, "The lab is not running.")
		return nil
	}
	if err := stopSupervisor(ctx, dir); err != nil {
		return err
	}
	say(out, "The lab is down. Its logs stay in .lab/logs until the next start.")
	return nil
}

func stopSupervisor(ctx context.Context, dir stateDir) error {
	pid, err := dir.pid()
	if err != nil {
		return fmt.Errorf("a lab is running, but its process is not known: %w", err)
	}
	// After SIGKILL, the parent-death signal ends its children.
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("signalling process %d: %w", pid, err)
		}
		patience, cancel := context.WithTimeout(ctx, stopTimeout)
		unlock, err := workspace.Lock(patience, dir.path(lockFile), func() {})
		cancel()
		if err == nil {
			dir.clear()
			unlock()
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return fmt.Errorf("process %d has not ended", pid)
}
