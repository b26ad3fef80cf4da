package inputs

// BorrowStamps takes the stamps of a set that was checked on this machine, wherever the two say the same of a path.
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
		if other := dirs[dir.Path]; other != nil && other.present == dir.present && other.absent == dir.absent {
			s.Dirs[i].stamps = other.stamps
		}
	}
}
