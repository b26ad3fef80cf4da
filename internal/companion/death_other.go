//go:build unix && !linux

package companion

import "syscall"

func warnedOfParentsDeath() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
