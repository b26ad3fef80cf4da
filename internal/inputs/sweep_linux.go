//go:build amd64 || arm64

package inputs

import (
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// stampsHold is a quick way to check files that lie in one directory: it walks the
// directory's path once, and allocates nothing. If it says no, each file is checked in full.
func stampsHold(dir string, files []File) bool {
	fd, err := unix.Open(dir+".", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var name [unix.NAME_MAX + 2]byte
	var st unix.Stat_t
	for i := range files {
		path := files[i].Path
		name[copy(name[:len(name)-1], path[strings.LastIndexByte(path, '/')+1:])] = 0
		_, _, failed := syscall.Syscall6(unix.SYS_NEWFSTATAT, uintptr(fd), uintptr(unsafe.Pointer(&name)), uintptr(unsafe.Pointer(&st)), 0, 0, 0)
		if failed != 0 || !files[i].stamps.has(stampOfStat(&st)) {
			return false
		}
	}
	return true
}
