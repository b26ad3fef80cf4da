//go:build unix

package worker

import (
	"os"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

const driverLibrary = "libcuda.so.1"

func open(path string) (uintptr, error) { return purego.Dlopen(path, purego.RTLD_LAZY) }

func symbol(handle uintptr, name string) uintptr {
	address, _ := purego.Dlsym(handle, name)
	return address
}

// takeOver returns the file for replies, and sends whatever else is printed to
// standard error. A fault then ends the process by its signal, as it would a C
// program, and not by Go's handler with a dump of goroutines.
func takeOver() (*os.File, error) {
	const defaultAction = 0
	for _, fault := range []unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGABRT, unix.SIGILL, unix.SIGFPE, unix.SIGTRAP} {
		purego.SyscallN(symbol(purego.RTLD_DEFAULT, "signal"), uintptr(fault), defaultAction)
	}
	replies, err := unix.Dup(unix.Stdout)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(replies), "replies"), unix.Dup2(unix.Stderr, unix.Stdout)
}
