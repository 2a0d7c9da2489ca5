//go:build !linux

package helper

import "errors"

// enterNamespaces lets the programs that import this package build on other systems.
func enterNamespaces(string) error { return errors.ErrUnsupported }
