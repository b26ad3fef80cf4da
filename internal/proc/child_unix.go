//go:build unix

package proc

import (
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kernkiln/kernkiln/internal/machine"
)

type child struct{ cmd *exec.Cmd }

func start(cmd *exec.Cmd, ownGroup bool) (Process, error) {
	cmd.SysProcAttr = dieWithParent()
	cmd.SysProcAttr.Setpgid = ownGroup
	return child{cmd}, cmd.Start()
}

func (c child) Pid() int { return c.cmd.Process.Pid }

// Kill takes the tree as well as the group, because a descendant may have left either.
func (c child) Kill() {
	tree := machine.Tree(c.Pid())
	if c.cmd.SysProcAttr.Setpgid {
		_ = syscall.Kill(-c.Pid(), syscall.SIGKILL)
	}
	_ = c.cmd.Process.Kill()
	for _, process := range tree {
		_ = syscall.Kill(process.Pid, syscall.SIGKILL)
	}
}

func (c child) Wait() Exit {
	ended, seen := make(chan struct{}), make(chan int64, 1)
	go func() { seen <- c.samplePeak(ended) }()
	_ = c.cmd.Wait() // the state says it all
	close(ended)
	state := c.cmd.ProcessState
	if state == nil {
		return Exit{Status: 1}
	}
	exit := ExitOf(state.Sys().(syscall.WaitStatus), state.SysUsage().(*syscall.Rusage))
	if exit.Peak <= ownPeak() {
		exit.Peak = <-seen
	}
	return exit
}

func ownPeak() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail
	return ExitOf(0, &usage).Peak
}

// samplePeak is for a child that stays smaller than this process, because the kernel
// starts a child's peak from its parent's. The looks grow rarer as the child ages.
func (c child) samplePeak(ended <-chan struct{}) (peak int64) {
	for began := time.Now(); peak <= ownPeak(); {
		select {
		case <-ended:
			return peak
		case <-time.After(3*time.Millisecond + time.Since(began)):
		}
		for _, process := range machine.Tree(c.Pid()) {
			peak = max(peak, process.Peak)
		}
	}
	return peak
}

// ExitOf reads the results of wait4.
func ExitOf(status syscall.WaitStatus, usage *syscall.Rusage) Exit {
	exit := Exit{Status: status.ExitStatus(), CPU: time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), Peak: usage.Maxrss}
	if runtime.GOOS != "darwin" {
		exit.Peak <<= 10
	}
	if status.Signaled() {
		exit.Signal, exit.Status = status.Signal(), 128+int(status.Signal())
	}
	return exit
}

func signalName(signal syscall.Signal) string { return unix.SignalName(signal) }
