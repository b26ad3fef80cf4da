package snapshot

import "syscall"

const syscallLength = 4

// Arm has none of the older forms of system calls, so these match nothing.
const (
	sysOpen = 1<<32 + iota
	sysDup2
	sysFork
	sysVfork
)

func rolesOf(r *syscall.PtraceRegs) roles {
	x := &r.Regs
	return roles{
		started: &x[8], number: &x[8], result: &x[0], next: &r.Pc, stack: &r.Sp,
		args: [6]*uint64{&x[0], &x[1], &x[2], &x[3], &x[4], &x[5]},
	}
}
