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
	// pending holds the registers of the system call that it was about to make.
	pending syscall.PtraceRegs
}

const (
	syscallLength = 2   // bytes of the instruction
	redZone       = 128 // bytes below the stack pointer that a function may be using
	noSyscall     = ^uint64(0)
	traceOptions  = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_EXITKILL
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
func (t *tracee) step(regs *syscall.PtraceRegs) error {
	for signal := 0; ; {
		if err := syscall.PtraceSyscall(t.pid, signal); err != nil {
			return err
		}
		status, err := t.wait()
		switch {
		case err != nil:
			return err
		case status.StopSignal() == syscall.SIGTRAP|0x80:
			return syscall.PtraceGetRegs(t.pid, regs)
		case status.StopSignal() == syscall.SIGTRAP:
			signal = 0 // an event, such as a fork
		default:
			signal = int(status.StopSignal())
		}
	}
}

// postpone cancels the system call that is starting, and keeps it for resume.
func (t *tracee) postpone(regs syscall.PtraceRegs) error {
	t.pending = regs
	regs.Orig_rax = unix.SYS_GETPID
	if err := syscall.PtraceSetRegs(t.pid, &regs); err != nil {
		return err
	}
	return t.step(&regs)
}

// before returns the registers with which the pending instruction makes another system call.
func (t *tracee) before(number uint64) syscall.PtraceRegs {
	regs := t.pending
	regs.Rip, regs.Rax, regs.Orig_rax = regs.Rip-syscallLength, number, noSyscall
	return regs
}

// call makes a system call in the tracee.
func (t *tracee) call(number uint64, args ...int) (int, error) {
	regs := t.before(number)
	for i, register := range []*uint64{&regs.Rdi, &regs.Rsi, &regs.Rdx, &regs.R10, &regs.R8} {
		if *register = 0; i < len(args) {
			*register = uint64(args[i])
		}
	}
	if err := syscall.PtraceSetRegs(t.pid, &regs); err != nil {
		return 0, err
	}
	for range 2 { // its start, and its end
		if err := t.step(&regs); err != nil {
			return 0, err
		}
	}
	if result := int(regs.Rax); result >= 0 {
		return result, nil
	}
	return 0, fmt.Errorf("system call %d in the front end: %w", number, syscall.Errno(-regs.Rax))
}

// reopen makes the tracee's descriptor fd refer to path.
func (t *tracee) reopen(fd int, path string, flags int, offset int64) error {
	address := (t.pending.Rsp - redZone - uint64(len(path)) - 1) &^ 15
	if _, err := syscall.PtracePokeData(t.pid, uintptr(address), append([]byte(path), 0)); err != nil {
		return err
	}
	opened, err := t.call(unix.SYS_OPEN, int(address), flags)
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
	regs := t.before(t.pending.Orig_rax)
	if err := syscall.PtraceSetRegs(t.pid, &regs); err != nil {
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
