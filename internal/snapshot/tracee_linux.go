//go:build amd64 || arm64

package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// tracee is a process stopped under ptrace. Only the thread that started it may use it.
type tracee struct {
	pid int
	// pending is the system call that it was about to make.
	pending systemCall
}

// systemCall is one that is starting.
type systemCall struct {
	number uint64
	args   [6]uint64
	// address is that of the instruction that makes it.
	address, stack uint64
}

// roles points to the registers that have a part in a system call.
type roles struct {
	// number asks for a call, and started shows which one has begun.
	number, started, result *uint64
	args                    [6]*uint64
	next, stack             *uint64
}

const (
	redZone      = 128 // bytes below the stack pointer that a function may be using
	traceOptions = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_EXITKILL
)

var errEnded = errors.New("the front end ended")

func (t *tracee) wait() (syscall.WaitStatus, error) {
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(t.pid, &status, syscall.WALL, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil || !status.Stopped() {
			t.pid = 0 // the number may now be another process's
			return status, errEnded
		}
		return status, nil
	}
}

// step runs to the next start or end of a system call.
func (t *tracee) step() (roles, error) {
	for signal := 0; ; {
		if err := syscall.PtraceSyscall(t.pid, signal); err != nil {
			return roles{}, err
		}
		status, err := t.wait()
		switch {
		case err != nil:
			return roles{}, err
		case status.StopSignal() == syscall.SIGTRAP|0x80:
			var regs syscall.PtraceRegs
			return rolesOf(&regs), syscall.PtraceGetRegs(t.pid, &regs)
		case status.StopSignal() == syscall.SIGTRAP:
			signal = 0 // an event, such as a fork
		default:
			signal = int(status.StopSignal())
		}
	}
}

// enter runs to the start of the next system call.
func (t *tracee) enter() (call systemCall, err error) {
	regs, err := t.step()
	if err != nil {
		return call, err
	}
	call = systemCall{number: *regs.started, address: *regs.next - syscallLength, stack: *regs.stack}
	for i, arg := range regs.args {
		call.args[i] = *arg
	}
	return call, nil
}

// leave runs to the end of the system call that has started, and returns its result.
func (t *tracee) leave() (int64, error) {
	regs, err := t.step()
	if err != nil {
		return 0, err
	}
	return int64(*regs.result), nil
}

// edit changes some registers. The others are read afresh, because at a system call Arm shows a false x7.
func (t *tracee) edit(change func(roles)) error {
	var regs syscall.PtraceRegs
	if err := syscall.PtraceGetRegs(t.pid, &regs); err != nil {
		return err
	}
	change(rolesOf(&regs))
	return syscall.PtraceSetRegs(t.pid, &regs)
}

// postpone has the read or the open that is starting fail, for want of a file, and keeps it for resume.
func (t *tracee) postpone(call systemCall) error {
	t.pending = call
	if err := t.edit(func(regs roles) { *regs.args[0], *regs.args[1] = ^uint64(0), 0 }); err != nil {
		return err
	}
	result, err := t.leave()
	if err == nil && result >= 0 {
		err = errors.New("a system call could not be postponed")
	}
	return err
}

// aim has the tracee go back to the pending instruction, and make a system call there.
func (t *tracee) aim(number uint64, args [6]uint64) error {
	return t.edit(func(regs roles) {
		*regs.next, *regs.number = t.pending.address, number
		for i, arg := range regs.args {
			*arg = args[i]
		}
	})
}

// call makes a system call in the tracee.
func (t *tracee) call(number uint64, args ...int) (int, error) {
	var words [6]uint64
	for i, arg := range args {
		words[i] = uint64(arg)
	}
	if err := t.aim(number, words); err != nil {
		return 0, err
	}
	if _, err := t.enter(); err != nil {
		return 0, err
	}
	result, err := t.leave()
	if result < 0 {
		return 0, fmt.Errorf("system call %d in the front end: %w", number, syscall.Errno(-result))
	}
	return int(result), err
}

// reopen makes the tracee's descriptor fd refer to path.
func (t *tracee) reopen(fd int, path string, flags int, offset int64) error {
	address := (t.pending.stack - redZone - uint64(len(path)) - 1) &^ 15
	if _, err := syscall.PtracePokeData(t.pid, uintptr(address), append([]byte(path), 0)); err != nil {
		return err
	}
	opened, err := t.call(unix.SYS_OPENAT, unix.AT_FDCWD, int(address), flags)
	if err != nil {
		return err
	}
	_, duplicated := t.call(unix.SYS_DUP3, opened, fd, flags&unix.O_CLOEXEC)
	_, closed := t.call(unix.SYS_CLOSE, opened)
	_, sought := t.call(unix.SYS_LSEEK, fd, int(offset), unix.SEEK_SET)
	return errors.Join(duplicated, closed, sought)
}

// fork returns a stopped copy. It is this process's child, so its end and its use of resources can be waited for.
func (t *tracee) fork() (*tracee, error) {
	pid, err := t.call(unix.SYS_CLONE, unix.CLONE_PARENT|int(unix.SIGCHLD))
	if err != nil {
		return nil, err
	}
	child := &tracee{pid: pid, pending: t.pending}
	_, err = child.wait()
	return child, err
}

// resume lets the tracee go, to make the call that was postponed.
func (t *tracee) resume() error {
	if err := t.aim(t.pending.number, t.pending.args); err != nil {
		return err
	}
	return syscall.PtraceDetach(t.pid)
}

func (t *tracee) kill() {
	if t.pid != 0 {
		_ = syscall.Kill(t.pid, syscall.SIGKILL)
	}
	for t.pid != 0 {
		_, _ = t.wait()
	}
}

// text reads the start of a string, which is enough to know a file of the tracee's directory.
func (t *tracee) text(address uint64) string {
	buffer := make([]byte, 320)
	n, _ := syscall.PtracePeekData(t.pid, uintptr(address), buffer) // a short read ends at unmapped memory
	text, _, _ := bytes.Cut(buffer[:n], []byte{0})
	return string(text)
}
