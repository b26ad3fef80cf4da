package inputs

import (
	"slices"
	"strings"
)

// Lender has the stamps of sets that were checked on this machine. With them, a header is read
// once for a machine, and not once for each entry that comes from another. It never changes.
type Lender struct {
	*Set
	// latest is the part that came from the last set.
	latest      Set
	files, dirs map[string]int
}

// maxLent covers the headers of a large project, and still loads in about a millisecond.
const maxLent = 4096

// NewLender indexes a set.
func NewLender(set *Set) *Lender {
	l := &Lender{Set: set, latest: *set, files: make(map[string]int, len(set.Files)), dirs: make(map[string]int, len(set.Dirs))}
	for i, file := range set.Files {
		l.files[file.Path] = i
	}
	for i, dir := range set.Dirs {
		l.dirs[dir.Path] = i
	}
	return l
}

// LendTo replaces a set's stamps by the lender's, wherever it says all that the set does of a path.
func (l *Lender) LendTo(set *Set) {
	for i := range set.Files {
		l.lendToFile(&set.Files[i])
	}
	for i := range set.Dirs {
		l.lendToDir(&set.Dirs[i])
	}
}

// lendToFile returns the index of the file that it lent from, or -1.
func (l *Lender) lendToFile(file *File) int {
	i, ok := l.files[file.Path]
	if file.stamps = (stamps{}); !ok || l.Files[i].Digest != file.Digest || l.Files[i].Program != file.Program {
		return -1
	}
	file.stamps = l.Files[i].stamps
	return i
}

func (l *Lender) lendToDir(dir *Dir) int {
	i, ok := l.dirs[dir.Path]
	if dir.stamps = (stamps{}); !ok || !hasNames(l.Dirs[i].present, dir.present) || !hasNames(l.Dirs[i].absent, dir.absent) {
		return -1
	}
	dir.stamps = l.Dirs[i].stamps
	return i
}

// hasNames reports whether one sorted list of names holds all of another's.
func hasNames(all, some string) bool {
	for some != "" && some != all {
		var wanted, name string
		wanted, some, _ = strings.Cut(some, "/")
		for name != wanted {
			if all == "" {
				return false
			}
			name, all, _ = strings.Cut(all, "/")
		}
	}
	return true
}

// After returns a lender that has a set which holds, and then as much of this one as fits.
func (l *Lender) After(set *Set) *Lender {
	next := NewLender(&Set{Files: slices.Clone(set.Files[:min(len(set.Files), maxLent)]), Dirs: slices.Clone(set.Dirs[:min(len(set.Dirs), maxLent)])})
	for _, file := range l.Files {
		if _, ok := next.files[file.Path]; !ok && len(next.Files) < maxLent {
			next.files[file.Path], next.Files = len(next.Files), append(next.Files, file)
		}
	}
	for _, dir := range l.Dirs {
		if i, ok := next.dirs[dir.Path]; !ok && len(next.Dirs) < maxLent {
			next.dirs[dir.Path], next.Dirs = len(next.Dirs), append(next.Dirs, dir)
		} else if ok && next.Dirs[i].stamps[0] != 0 && dir.stamps.has(next.Dirs[i].stamps[0]) {
			next.Dirs[i].absorb(dir)
		}
	}
	next.latest = Set{Files: next.Files[:len(next.latest.Files)], Dirs: next.Dirs[:len(next.latest.Dirs)]}
	return next
}
