//go:build unix

package sched

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// listen calls rung each time that another call rings the bell, until it is closed. It returns nil where there can be no fifo.
func listen(path string, rung func()) io.Closer {
	_ = unix.Mkfifo(path, 0o600) // it usually exists
	if info, err := os.Stat(path); err != nil || info.Mode().Type() != os.ModeNamedPipe {
		return nil
	}
	bell, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	go func() {
		for rings := make([]byte, 64); ; rung() {
			if _, err := bell.Read(rings); err != nil {
				return
			}
		}
	}()
	return bell
}

func ring(path string) {
	if fd, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Write(fd, []byte{0}) // with no listener, it is lost at the close
		unix.Close(fd)
	}
}
