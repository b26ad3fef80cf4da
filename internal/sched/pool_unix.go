//go:build unix

package sched

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

type pipe int

// openPool opens the pipe anew, because making make's own descriptor non-blocking would change it for make too.
func openPool(auth string) (pool, bool) {
	path, named := strings.CutPrefix(auth, "fifo:")
	if !named {
		// make closes the descriptors for a command that it does not take for a sub-make, and others may reuse them.
		var read, write int
		var readEnd, writeEnd unix.Stat_t
		if _, err := fmt.Sscanf(auth, "%d,%d", &read, &write); err != nil || read == write ||
			unix.Fstat(read, &readEnd) != nil || unix.Fstat(write, &writeEnd) != nil || readEnd.Ino != writeEnd.Ino {
			return nil, false
		}
		path = fmt.Sprintf("/proc/self/fd/%d", read)
	}
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFIFO {
		return nil, false
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	return pipe(fd), err == nil
}

func (p pipe) take() (byte, bool) {
	var token [1]byte
	n, _ := unix.Read(int(p), token[:])
	return token[0], n == 1
}

func (p pipe) give(token byte) { _, _ = unix.Write(int(p), []byte{token}) } // there is room for what was taken
