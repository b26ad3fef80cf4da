//go:build !(linux && (amd64 || arm64))

package snapshot

import (
	"context"
	"errors"

	"github.com/kernkiln/kernkiln/internal/proc"
)

var errUnsupported = errors.New("snapshots need Linux on x86-64 or Arm64")

// Run declines every request here.
func Run(context.Context, Settings, *Request, proc.Watch) (proc.Result, bool, error) {
	return proc.Result{}, false, errUnsupported
}

// Serve is never started here.
func Serve([]string) error { return errUnsupported }

// Check says why there are no snapshots here.
func Check() error { return errUnsupported }

// DirIdentity is of no use here.
func DirIdentity(string) string { return "" }
