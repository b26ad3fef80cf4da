package background

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Start runs a job of this program, which outlives the call. The files become its descriptors from 3 on.
func Start(job string, args, env []string, files ...*os.File) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, append([]string{Prefix + job}, args...)...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", env, files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}

// Detach closes every descriptor that the job inherited, except its own count of files.
// A build that reads a pipe to its end would otherwise wait for the job.
func Detach(files int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		switch {
		case fd < 3 || err != nil || flags&unix.FD_CLOEXEC != 0:
		case fd < 3+files:
			unix.CloseOnExec(fd)
		default:
			unix.Close(fd)
		}
	}
}

// Yield gives the job's process group the lowest priority.
func Yield() { _ = unix.Setpriority(unix.PRIO_PGRP, 0, 19) } // at worst it competes as an equal

// rootIdentity tells a chroot from the rest of its mount namespace.
func rootIdentity() string {
	var root unix.Stat_t
	var mount unix.Statx_t
	_, _ = unix.Stat("/", &root), unix.Statx(unix.AT_FDCWD, "/", 0, unix.STATX_MNT_ID, &mount) // older kernels give no mount's id
	return fmt.Sprint(root.Dev, root.Ino, mount.Mnt_id)
}
