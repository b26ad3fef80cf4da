package snapshot

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const syscallLength = 2

// The older forms of system calls, which not every processor has.
const (
	sysOpen  = unix.SYS_OPEN
	sysDup2  = unix.SYS_DUP2
	sysFork  = unix.SYS_FORK
	sysVfork = unix.SYS_VFORK
)

func rolesOf(r *syscall.PtraceRegs) roles {
	return roles{
		started: &r.Orig_rax, number: &r.Rax, result: &r.Rax, next: &r.Rip, stack: &r.Rsp,
		args: [6]*uint64{&r.Rdi, &r.Rsi, &r.Rdx, &r.R10, &r.R8, &r.R9},
	}
}
