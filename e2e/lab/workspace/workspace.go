// Package workspace finds the repository's files and guards those that several processes share.
package workspace

import (
	"errors"
	"os"
	"path/filepath"
)

// Root returns the top of the repository that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		// go.mod alone would also match the tools module.
		if exists(dir, "go.mod") && exists(dir, "e2e", "lab") {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the lab needs the project's sources: run this from inside the repository")
		}
		dir = parent
	}
}

func exists(elements ...string) bool {
	_, err := os.Stat(filepath.Join(elements...))
	return err == nil
}
