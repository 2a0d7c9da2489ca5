package process

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// Memory returns how many bytes of the program are resident, and the most that have been.
func (p *Process) Memory() (resident, peak int64, err error) {
	if !p.Running() {
		return 0, 0, errors.New("the program does not run")
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.child.Process.Pid))
	if err != nil {
		return 0, 0, err
	}
	for name, into := range map[string]*int64{"VmRSS:": &resident, "VmHWM:": &peak} {
		_, value, _ := strings.Cut(string(status), name)
		if _, err := fmt.Sscan(value, into); err != nil {
			return 0, 0, fmt.Errorf("reading %s of the program: %w", name, err)
		}
	}
	return resident << 10, peak << 10, nil
}
