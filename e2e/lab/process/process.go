// Package process runs the lab's programs as children that cannot outlive it, on ports that no other lab takes.
package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	startTimeout = 3 * time.Minute
	stopTimeout  = 15 * time.Second
	tailLines    = 15
)

// Command describes a program to run.
type Command struct {
	Path string
	Args []string
	// Env is added to the lab's own environment.
	Env []string
	// Log is the file to which its output is appended.
	Log string
}

// Process is a started program. A nil Process counts as one that has ended.
type Process struct {
	command Command
	child   *exec.Cmd
	ended   chan struct{}
}

// Start runs the program.
func (c Command) Start() (*Process, error) {
	log, err := os.OpenFile(c.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	child := exec.Command(c.Path, c.Args...)
	child.Stdout, child.Stderr = log, log
	// All of them are Go programs with small heaps, and a lab runs short of processors before memory.
	child.Env = slices.Concat([]string{"GOGC=200"}, os.Environ(), c.Env)
	child.SysProcAttr = childAttributes()
	p := &Process{command: c, child: child, ended: make(chan struct{})}

	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", c.Path, err)
	}
	return p, nil
}

// run keeps its thread for as long as the child lives: the kernel sends the parent-death signal when
// the thread that forked ends, and Go may end any thread that another goroutine has locked.
func (p *Process) run(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.ended)
	err := p.child.Start()
	started <- err
	if err == nil {
		_ = p.child.Wait() // Err reports how it ended.
	}
}

// Running reports whether the program has not ended yet.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Err is nil until the program ends. Then it says how, with the end of the log.
func (p *Process) Err() error {
	if p == nil || p.Running() {
		return nil
	}
	return fmt.Errorf("%s ended (%s); %s", filepath.Base(p.command.Path), p.child.ProcessState, p.tail())
}

// WaitReady waits until probe succeeds. It gives up at once if the program ends.
func (p *Process) WaitReady(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := probe(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.ended:
			return p.Err()
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready (%w): %w; %s", filepath.Base(p.command.Path), ctx.Err(), err, p.tail())
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// Stop sends SIGTERM, and SIGKILL if that does not help. It returns when the program has ended.
func (p *Process) Stop() {
	if !p.Running() {
		return
	}
	_ = p.child.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.ended:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// Kill sends SIGKILL. It returns when the program has ended.
func (p *Process) Kill() {
	if p.Running() {
		_ = p.child.Process.Kill()
		<-p.ended
	}
}

func (p *Process) tail() string {
	log, err := os.ReadFile(p.command.Log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return fmt.Sprintf("%s ends with:\n%s", p.command.Log, strings.Join(lines[max(0, len(lines)-tailLines):], "\n"))
}
