//go:build unix

package inputs

import (
	"time"

	"golang.org/x/sys/unix"
)

func stat(path string) status  { return statusAt(path, 0) }
func lstat(path string) status { return statusAt(path, unix.AT_SYMLINK_NOFOLLOW) }

func statusAt(path string, flags int) status {
	var st unix.Stat_t
	if unix.Fstatat(unix.AT_FDCWD, path, &st, flags) != nil {
		return status{}
	}
	return status{
		exists:   true,
		isDir:    st.Mode&unix.S_IFMT == unix.S_IFDIR,
		isLink:   st.Mode&unix.S_IFMT == unix.S_IFLNK,
		modified: time.Unix(st.Mtim.Unix()),
		size:     st.Size,
		stamp:    stampOfStat(&st),
		changed:  time.Unix(st.Ctim.Unix()),
	}
}

func stampOfStat(st *unix.Stat_t) uint64 {
	return stampOf(uint64(st.Dev), st.Ino, uint64(st.Size), uint64(st.Mtim.Nano()), uint64(st.Ctim.Nano())) //nolint:unconvert // Dev's type varies
}
