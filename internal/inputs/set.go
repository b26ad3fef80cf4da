// Package inputs records what a result depends on beyond its key (files, files
// that were looked for in vain, variables) and checks later that all is unchanged.
package inputs

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/wire"
)

// Set is the state of the world that a result was made in. Its paths are collapsed by anchors.
type Set struct {
	Files      []File
	Dirs       []Dir
	Conditions []Condition
}

// File is a file that was read.
type File struct {
	Path   string
	Digest digest.Digest
	// Program says that Digest is digest.OfProgram's.
	Program bool
	stamps  stamps
}

// Dir is a directory in which names were looked up. While its stamp holds, so do they all.
type Dir struct {
	Path string
	// present and absent are names joined by "/", and are split only if the stamp has changed.
	present, absent string
	stamps          stamps
}

// Condition is a named value, such as that of a variable. World.Value gives the current one.
type Condition struct{ Name, Value string }

// Merge returns the union of sets. It fails if they saw one file with different contents.
func Merge(sets ...*Set) (*Set, bool) {
	merged := &Set{}
	files, dirs := map[string]digest.Digest{}, map[string]int{}
	for _, set := range sets {
		for _, file := range set.Files {
			if seen, ok := files[file.Path]; !ok {
				files[file.Path] = file.Digest
				merged.Files = append(merged.Files, file)
			} else if seen != file.Digest {
				return nil, false
			}
		}
		for _, dir := range set.Dirs {
			if i, ok := dirs[dir.Path]; ok {
				merged.Dirs[i].absorb(dir)
			} else {
				dirs[dir.Path] = len(merged.Dirs)
				merged.Dirs = append(merged.Dirs, dir)
			}
		}
		for _, condition := range set.Conditions {
			if !slices.Contains(merged.Conditions, condition) {
				merged.Conditions = append(merged.Conditions, condition)
			}
		}
	}
	merged.sortFiles()
	return merged, true
}

// sortFiles puts the files of a directory together, and the project's first.
// Those are the ones that change, so a stale set is rejected early.
func (s *Set) sortFiles() {
	slices.SortStableFunc(s.Files, func(a, b File) int {
		return cmp.Or(rank(a.Path)-rank(b.Path), strings.Compare(dirOf(a.Path), dirOf(b.Path)))
	})
}

func rank(path string) int {
	if isSystem(path) {
		return 1
	}
	return 0
}

// isSystem reports whether a path lies outside the project, and means the same to every process.
func isSystem(path string) bool {
	return strings.HasPrefix(path, anchor.Toolkit) || strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "/proc/") && !strings.HasPrefix(path, "/dev/")
}

func (d *Dir) absorb(other Dir) {
	d.present, d.absent = unionOfNames(d.present, other.present), unionOfNames(d.absent, other.absent)
	for i, stamp := range d.stamps {
		if !other.stamps.has(stamp) {
			d.stamps[i] = 0
		}
	}
}

func unionOfNames(a, b string) string {
	if a == b {
		return a
	}
	return joinNames(append(splitNames(a), splitNames(b)...))
}

func splitNames(joined string) []string {
	return strings.FieldsFunc(joined, func(r rune) bool { return r == '/' })
}

func joinNames(names []string) string {
	slices.Sort(names)
	return strings.Join(slices.Compact(names), "/")
}

// Encode appends the set to w.
func (s *Set) Encode(w *wire.Writer) {
	w.Int(len(s.Conditions))
	for _, condition := range s.Conditions {
		w.Strings(condition.Name, condition.Value)
	}
	w.Int(len(s.Files))
	for _, file := range s.Files {
		w.Strings(file.Path, string(file.Digest[:]), file.stamps.encode())
		w.Bool(file.Program)
	}
	w.Int(len(s.Dirs))
	for _, dir := range s.Dirs {
		w.Strings(dir.Path, dir.present, dir.absent, dir.stamps.encode())
	}
}

// Decode reads what Encode wrote.
func Decode(r *wire.Reader) *Set {
	s := &Set{Conditions: make([]Condition, r.Count())}
	for i := range s.Conditions {
		s.Conditions[i] = Condition{r.String(), r.String()}
	}
	s.Files = make([]File, r.Count())
	for i := range s.Files {
		file := &s.Files[i]
		file.Path = r.String()
		copy(file.Digest[:], r.String())
		file.stamps.decode(r.String())
		file.Program = r.Bool()
	}
	s.Dirs = make([]Dir, r.Count())
	for i := range s.Dirs {
		s.Dirs[i] = Dir{Path: r.String(), present: r.String(), absent: r.String()}
		s.Dirs[i].stamps.decode(r.String())
	}
	return s
}

// ForgetStamps makes a set fit for another machine, where its stamps could match other contents.
func (s *Set) ForgetStamps() {
	for i := range s.Files {
		s.Files[i].stamps = stamps{}
	}
	for i := range s.Dirs {
		s.Dirs[i].stamps = stamps{}
	}
}

func (s *stamps) encode() string {
	var packed []byte
	for _, stamp := range s {
		if stamp != 0 {
			packed = binary.LittleEndian.AppendUint64(packed, stamp)
		}
	}
	return string(packed)
}

func (s *stamps) decode(packed string) {
	for i := 0; i < len(s) && len(packed) >= 8; i, packed = i+1, packed[8:] {
		s[i] = binary.LittleEndian.Uint64([]byte(packed[:8]))
	}
}
