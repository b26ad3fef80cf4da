package background

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAChrootIsAnotherViewOfTheFiles(t *testing.T) {
	dir, inside := t.TempDir(), make(chan string)
	go func() {
		defer close(inside)
		runtime.LockOSThread() // never unlocked, so the thread ends with its root
		if unix.Unshare(unix.CLONE_FS) == nil && unix.Chroot(dir) == nil {
			inside <- rootIdentity()
		}
	}()
	identity, allowed := <-inside
	if !allowed {
		t.Skip("chroot is not allowed")
	}
	if identity == rootIdentity() {
		t.Errorf("both are %s", identity)
	}
}
