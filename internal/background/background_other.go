//go:build !linux

package background

import (
	"errors"
	"os"
	"time"
)

// Start starts nothing here.
func Start(string, []string, []string, ...*os.File) error { return errors.ErrUnsupported }

// Detach has nothing to do here.
func Detach(int) {}

// Yield has nothing to do here.
func Yield() {}

// Dial finds no service here.
func (Service) Dial() (*os.File, error) { return nil, errors.ErrUnsupported }

// Launch starts nothing here.
func (Service) Launch(string, []string, []string) error { return errors.ErrUnsupported }

// Serve is never reached here.
func Serve(string, time.Duration, func(*os.File), func()) {}

func rootIdentity() string { return "" }
