// Package race extends a test's race detector to the programs that it starts.
package race

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The detector adds a dot and the process ID to this name.
const reportName = "data-race"

// Env is the variable that has a program write its reports into dir, where they outlast a kill and a restart.
// It also drops the second that the detector would sleep at each exit. Other builds ignore it.
func Env(dir string) string {
	return `GORACE=atexit_sleep_ms=0 log_path="` + filepath.Join(dir, reportName) + `"`
}

// Reports returns what has been written into dir, or nil.
func Reports(dir string) error {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), reportName+".") {
			path := filepath.Join(dir, file.Name())
			report, unread := os.ReadFile(path)
			err = errors.Join(err, unread, fmt.Errorf("a program has a data race, says %s:\n%s", path, report))
		}
	}
	return err
}
