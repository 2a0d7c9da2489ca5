package process

import (
	"errors"
	"syscall"
)

// Pid is the program's process ID, or zero once it has ended.
func (p *Process) Pid() int {
	if !p.Running() {
		return 0
	}
	return p.child.Process.Pid
}

// Freeze sends SIGSTOP.
func (p *Process) Freeze() error { return p.signal(syscall.SIGSTOP) }

// Resume sends SIGCONT.
func (p *Process) Resume() error { return p.signal(syscall.SIGCONT) }

func (p *Process) signal(signal syscall.Signal) error {
	if !p.Running() {
		return errors.New("the program is not running")
	}
	return p.child.Process.Signal(signal)
}
