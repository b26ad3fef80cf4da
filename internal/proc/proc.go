// Package proc runs one child and its descendants under a watchdog.
package proc

import (
	"context"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// Exit is how a process ended, and what it used.
type Exit struct {
	// Status is the exit status, or 128 plus the signal, as in a shell.
	Status int
	Signal syscall.Signal
	CPU    time.Duration
	Peak   int64
}

// Process is a running child, however it was started.
type Process interface {
	Pid() int
	// Kill ends it and its descendants.
	Kill()
	Wait() Exit
}

// Run starts cmd and supervises it. The error is only for a program that could not be started.
func Run(ctx context.Context, cmd *exec.Cmd, watch Watch) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{Exit: Exit{Status: 1}, Ended: Cancelled}, nil
	}
	// The kernel ends the child when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.WaitDelay = time.Second // a daemon that the child left behind may hold its pipes
	c, err := start(cmd, !watch.Foreground)
	if err != nil {
		return Result{}, err
	}
	return Supervise(ctx, c, watch), nil
}
