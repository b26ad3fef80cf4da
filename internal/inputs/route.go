package inputs

import (
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is the longest chain of links that Linux follows.
const maxLinks = 40

// checkRoute fails the recording if a path may have led elsewhere when the work read it. An old
// file takes another's place, with no change to its own dates, when a link is turned or a directory moved.
func (r *Recorder) checkRoute(path string) { r.followRoute(path, maxLinks) }

func (r *Recorder) followRoute(path string, links int) {
	path = strings.TrimRight(strings.TrimPrefix(path, "./"), "/")
	if path == "" || r.routes[path] || links < 0 {
		return
	}
	r.routes[path] = true
	dir, name := filepath.Split(path)
	if dir == path {
		return // a volume
	}
	r.followRoute(dir, links)
	if name == "." || name == ".." {
		return
	}
	entry := lstat(path)
	// A new name in a directory sets both of its dates, and a move sets only one.
	if (entry.isLink || entry.isDir && !entry.changed.Equal(entry.modified)) && !entry.settledBefore(r.started) {
		r.fail("%s was moved or replaced during the compile", path)
	}
	if !entry.isLink {
		return
	}
	if target, _ := os.Readlink(path); filepath.IsAbs(target) {
		r.followRoute(target, links-1)
	} else {
		r.followRoute(dir+target, links-1)
	}
}
