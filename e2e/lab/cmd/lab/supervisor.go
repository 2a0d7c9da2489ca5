package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pause"
)

const (
	superviseCommand = "supervise"
	restartDelay     = 10 * time.Second
)

// The files in the state directory.
const (
	// The supervisor holds lockFile for as long as it lives, which proves that pidFile is not stale.
	lockFile = "supervisor.lock"
	pidFile  = "supervisor.pid"
	logFile  = "supervisor.log"
	logsDir  = "logs"

	kubectlFile          = "bin/kubectl"
	managementKubeconfig = "management.kubeconfig"
	// demoKubeconfig appears last, and so marks a lab that is ready.
	demoKubeconfig = "demo.kubeconfig"
	// managerArgsFile follows it in a lab that leaves the manager to Tilt. The Tiltfile names it too.
	managerArgsFile = "manager.args"
)

// stateDir is the directory of the lab that runs in the background.
type stateDir string

func findStateDir() (stateDir, error) {
	root, err := workspace.Root()
	return stateDir(filepath.Join(root, ".lab")), err
}

func (d stateDir) path(name string) string { return filepath.Join(string(d), name) }

func (d stateDir) supervised() (bool, error) {
	unlock, err := workspace.TryLock(d.path(lockFile))
	if errors.Is(err, workspace.ErrLocked) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	unlock()
	return false, nil
}

func (d stateDir) ready() bool {
	_, err := os.Stat(d.path(demoKubeconfig))
	return err == nil
}

func (d stateDir) pid() (int, error) {
	text, err := os.ReadFile(d.path(pidFile))
	if err != nil {
		return 0, err
	}
	// Zero and negative numbers would address whole groups of processes.
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 1 {
		return 0, fmt.Errorf("%s holds %q, which is no process ID", d.path(pidFile), text)
	}
	return pid, nil
}

// clear removes what describes a running lab. The logs stay.
func (d stateDir) clear() {
	for _, name := range []string{managerArgsFile, demoKubeconfig, managementKubeconfig, pidFile} {
		_ = os.Remove(d.path(name)) // Most often it is already gone.
	}
}

func (d stateDir) publish(l *lab.Lab, cluster *lab.Cluster) error {
	_ = os.Remove(d.path(kubectlFile))
	err := errors.Join(
		os.MkdirAll(filepath.Dir(d.path(kubectlFile)), 0o750),
		os.Symlink(l.Kubectl, d.path(kubectlFile)),
		d.copyIn(l.Management.Kubeconfig, managementKubeconfig),
	)
	if err != nil {
		return err
	}
	return d.copyIn(cluster.Workload.Kubeconfig, demoKubeconfig)
}

func (d stateDir) copyIn(source, name string) error {
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return d.write(name, content)
}

// write makes the file appear whole.
func (d stateDir) write(name string, content []byte) error {
	if err := os.WriteFile(d.path(name+".partial"), content, 0o600); err != nil {
		return err
	}
	return os.Rename(d.path(name+".partial"), d.path(name))
}

func supervise(ctx context.Context, out io.Writer) error {
	return runLab(ctx, lab.Options{Progress: out}, func(_ stateDir, l *lab.Lab) error {
		keepManagerRunning(ctx, out, l.Manager)
		return nil
	})
}

// runLab starts the one lab of the state directory, and stops it when keep returns.
func runLab(ctx context.Context, options lab.Options, keep func(stateDir, *lab.Lab) error) error {
	dir, err := findStateDir()
	if err != nil {
		return err
	}
	// up and down take the lock for an instant to see whether it is free.
	brief, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	unlock, err := workspace.Lock(brief, dir.path(lockFile), func() {})
	if err != nil {
		return fmt.Errorf(`another lab is running, which "make lab-down" stops: %w`, err)
	}
	defer unlock()
	dir.clear()
	defer dir.clear()
	options.Dir = dir.path(logsDir)
	if err := errors.Join(os.WriteFile(dir.path(pidFile), fmt.Appendln(nil, os.Getpid()), 0o600), os.RemoveAll(options.Dir)); err != nil {
		return err
	}

	l, err := lab.Start(ctx, options)
	if err != nil {
		return err
	}
	defer l.Stop()
	cluster, err := l.CreateCluster(ctx, demoCluster())
	if err != nil {
		return err
	}
	if err := dir.publish(l, cluster); err != nil {
		return err
	}
	return keep(dir, l)
}

// keepManagerRunning does for the manager what a kubelet would, so a person can kill it and watch it resume.
func keepManagerRunning(ctx context.Context, out io.Writer, manager *lab.Manager) {
	for pause.For(ctx, time.Second) == nil {
		if manager.Running() {
			continue
		}
		say(out, "%v", manager.Err())
		if pause.For(ctx, restartDelay) != nil {
			return
		}
		if err := manager.Start(ctx); err != nil {
			say(out, "%v", err)
		}
	}
}
