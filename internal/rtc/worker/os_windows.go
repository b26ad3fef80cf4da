package worker

import (
	"os"

	"golang.org/x/sys/windows"
)

const driverLibrary = "nvcuda.dll"

func open(path string) (uintptr, error) {
	handle, err := windows.LoadLibrary(path)
	return uintptr(handle), err
}

func symbol(handle uintptr, name string) uintptr {
	address, _ := windows.GetProcAddress(windows.Handle(handle), name)
	return address
}

// takeOver returns the file for replies. A library loaded afterwards prints to standard error.
func takeOver() (*os.File, error) {
	return os.Stdout, windows.SetStdHandle(windows.STD_OUTPUT_HANDLE, windows.Stderr)
}
