//go:build !linux

package background

import (
	"errors"
	"os"
)

// Start starts nothing here.
func Start(string, []string, []string, ...*os.File) error { return errors.ErrUnsupported }

// Detach has nothing to do here.
func Detach(int) {}

// Yield has nothing to do here.
func Yield() {}
