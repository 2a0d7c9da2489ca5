//go:build !linux

package process

import "syscall"

// Only Linux has a parent-death signal. Elsewhere the child stays in our process group, so Ctrl-C reaches it.
func childAttributes() *syscall.SysProcAttr {
	return nil
}
