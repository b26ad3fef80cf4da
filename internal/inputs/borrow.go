package inputs

import (
	"slices"
	"strings"
)

// BorrowStamps takes the stamps of a set that was checked on this machine, wherever it says all that this one does of a path.
func (s *Set) BorrowStamps(known *Set) {
	files := make(map[string]*File, len(known.Files))
	for i := range known.Files {
		files[known.Files[i].Path] = &known.Files[i]
	}
	for i, file := range s.Files {
		if other := files[file.Path]; other != nil && other.Digest == file.Digest && other.Program == file.Program {
			s.Files[i].stamps = other.stamps
		}
	}
	dirs := make(map[string]*Dir, len(known.Dirs))
	for i := range known.Dirs {
		dirs[known.Dirs[i].Path] = &known.Dirs[i]
	}
	for i, dir := range s.Dirs {
		if other := dirs[dir.Path]; other != nil && hasNames(other.present, dir.present) && hasNames(other.absent, dir.absent) {
			s.Dirs[i].stamps = other.stamps
		}
	}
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

// Lend returns a set to borrow from: this one, and then as much of an older one as fits in limit files and limit directories.
func (s *Set) Lend(older *Set, limit int) *Set {
	lent := &Set{Files: slices.Clone(s.Files), Dirs: slices.Clone(s.Dirs)}
	files, dirs := make(map[string]bool, len(s.Files)), make(map[string]int, len(s.Dirs))
	for _, file := range s.Files {
		files[file.Path] = true
	}
	for _, file := range older.Files {
		if !files[file.Path] {
			lent.Files = append(lent.Files, file)
		}
	}
	for i, dir := range s.Dirs {
		dirs[dir.Path] = i
	}
	for _, dir := range older.Dirs {
		if i, ok := dirs[dir.Path]; !ok {
			lent.Dirs = append(lent.Dirs, dir)
		} else if latest := lent.Dirs[i].stamps[0]; latest != 0 && dir.stamps.has(latest) {
			lent.Dirs[i].absorb(dir)
		}
	}
	lent.Files, lent.Dirs = lent.Files[:min(len(lent.Files), limit)], lent.Dirs[:min(len(lent.Dirs), limit)]
	return lent
}
