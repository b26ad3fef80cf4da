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
	_ = c.cmd.Wait() // the state says it all
	state := c.cmd.ProcessState
	if state == nil {
		return Exit{Status: 1}
	}
	usage := state.SysUsage().(*syscall.Rusage)
	// A child's peak starts from its parent's, so a lower one is not known.
	var own syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &own) == nil && usage.Maxrss <= own.Maxrss {
		usage.Maxrss = 0
	}
	return ExitOf(state.Sys().(syscall.WaitStatus), usage)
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
