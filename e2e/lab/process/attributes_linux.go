package process

import "syscall"

// A process group of its own keeps Ctrl-C from the child, so the lab can end things in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
