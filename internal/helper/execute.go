package helper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
)

// hostPath is root's PATH on the usual distributions, with the directories that Flatcar and NixOS add.
const hostPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin:/run/current-system/sw/bin"

// Execute implements Host.
func (l Linux) Execute(ctx context.Context, args []string) (exit Exit, err error) {
	// The program would be looked for in the helper's own image.
	if self, _ := os.Readlink(filepath.Join(l.Proc, "self")); self == "1" {
		return Exit{}, fmt.Errorf("%w %s: the pod lacks hostPID", ErrNotStarted, args[0])
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Namespaces belong to a thread. It is never unlocked, so it ends with this goroutine.
		runtime.LockOSThread()
		if err = enterNamespaces(filepath.Join(l.Proc, "1/ns")); err != nil {
			err = fmt.Errorf("%w %s: entering the host: %w", ErrNotStarted, args[0], err)
			return
		}
		exit, err = runProgram(ctx, args)
	}()
	<-done
	return exit, err
}

// runProgram runs a program among the files that this thread sees.
func runProgram(ctx context.Context, args []string) (Exit, error) {
	program, err := findProgram(args[0])
	if err != nil {
		return Exit{}, fmt.Errorf("%w %s: %w", ErrNotStarted, args[0], err)
	}
	var output head
	cmd := exec.CommandContext(ctx, program)
	cmd.Args, cmd.Dir, cmd.Env = args, "/", []string{"PATH=" + hostPath, "HOME=/root"}
	cmd.Stdout, cmd.Stderr = &output, &output
	// A child that is left behind may keep the output open.
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return Exit{}, fmt.Errorf("%w %s: %w", ErrNotStarted, args[0], hostfs.Cause(err))
	}
	err = cmd.Wait()
	if cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return Exit{}, cmp.Or(ctx.Err(), err)
	}
	return Exit{Code: cmd.ProcessState.ExitCode(), Output: string(output)}, nil
}

// findProgram stands in for exec.LookPath, which would search the container's PATH.
func findProgram(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(hostPath) {
		program := filepath.Join(dir, name)
		if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return program, nil
		}
	}
	return "", errors.New("the host has no such program")
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxMessageBytes-len(*h))]...)
	return len(p), nil
}
