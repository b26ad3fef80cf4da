//go:build unix

package triage

import "syscall"

// forbidCoreDumps keeps the many crashes to come from leaving files in the user's directory.
func forbidCoreDumps() { _ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) }

// addressSpace is what ulimit -v allows.
func addressSpace() int64 {
	limit := syscall.Rlimit{Cur: maxBytes}
	_ = syscall.Getrlimit(syscall.RLIMIT_AS, &limit)
	return int64(min(limit.Cur, maxBytes))
}
