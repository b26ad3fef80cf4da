package proc

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// child is in a job object, which is how Windows ends a whole tree.
type child struct {
	cmd *exec.Cmd
	job windows.Handle
}

func start(cmd *exec.Cmd, _ bool) (Process, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		_ = windows.CloseHandle(job)
		return nil, err
	}
	_ = cmd.Process.WithHandle(func(handle uintptr) { _ = windows.AssignProcessToJobObject(job, windows.Handle(handle)) })
	return child{cmd, job}, nil
}

func (c child) Pid() int { return c.cmd.Process.Pid }

func (c child) Kill() {
	_ = windows.TerminateJobObject(c.job, 1)
	_ = c.cmd.Process.Kill()
}

func (c child) Wait() Exit {
	_ = c.cmd.Wait() // the state says it all
	_ = windows.CloseHandle(c.job)
	state := c.cmd.ProcessState
	if state == nil {
		return Exit{Status: 1}
	}
	return Exit{Status: state.ExitCode(), CPU: state.UserTime() + state.SystemTime()}
}

func signalName(signal syscall.Signal) string { return signal.String() }
