//go:build unix

package sched

import (
	"os"

	"golang.org/x/sys/unix"
)

// listen calls rung each time that another call rings the bell, if there can be a fifo.
// That is removed afterwards, because a program that reads every file of the cache would wait on it for ever.
func listen(path string, rung func()) (stop func()) {
	_ = unix.Mkfifo(path, 0o600) // a killed call leaves one
	if info, err := os.Stat(path); err != nil || info.Mode().Type() != os.ModeNamedPipe {
		return func() {}
	}
	bell, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return func() {}
	}
	go func() {
		for rings := make([]byte, 64); ; rung() {
			if _, err := bell.Read(rings); err != nil {
				return
			}
		}
	}()
	return func() {
		os.Remove(path)
		bell.Close()
	}
}

func ring(path string) {
	if fd, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Write(fd, []byte{0}) // with no listener, it is lost at the close
		unix.Close(fd)
	}
}
