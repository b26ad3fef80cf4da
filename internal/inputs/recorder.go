package inputs

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/digest"
)

// Recorder builds a Set for work that began at a known time. It looks at files after
// the work has read them, so it refuses any that changed since that time.
type Recorder struct {
	// Before, if set, was taken before the work began.
	Before Listings

	world   *World
	started time.Time
	files   map[string]*content
	set     Set
	dirs    map[string]*searchedDir
	// found has, for each stamp, the paths under which a look-up met that file.
	found map[uint64][]string
	// routes has the paths whose links and directories have been looked at.
	routes  map[string]bool
	failure error
}

type searchedDir struct {
	lookUp   func(name string) status
	status   status
	found    map[string]status
	dangling bool
}

// Record starts a recorder. Take started from Now, before the work reads anything.
func (w *World) Record(started time.Time) *Recorder {
	return &Recorder{world: w, started: started, files: map[string]*content{}, dirs: map[string]*searchedDir{}, found: map[uint64][]string{}, routes: map[string]bool{}}
}

func (r *Recorder) fail(format string, args ...any) {
	if r.failure == nil {
		r.failure = fmt.Errorf(format, args...)
	}
}

// File records that a file was read.
func (r *Recorder) File(path string) { r.add(path, false) }

// Program records that a program or library was run, and returns its digest.
func (r *Recorder) Program(path string) digest.Digest {
	if c := r.add(path, true); c != nil {
		return c.digest
	}
	return digest.Digest{}
}

func (r *Recorder) add(path string, program bool) *content {
	if c, ok := r.files[path]; ok {
		return c
	}
	r.files[path] = nil
	st := stat(path)
	if !st.exists || st.isDir || st.size == 0 && !isRegular(path) {
		r.fail("%s is not a file that can be read again", path)
		return nil
	}
	c, err := r.world.read(path, st, program)
	if err != nil {
		r.fail("%w", err)
		return nil
	}
	if !st.settledBefore(r.started) || stat(path).stamp != st.stamp {
		r.fail("%s changed during the compile", path)
	}
	r.checkRoute(path)
	r.files[path] = c
	r.set.Files = append(r.set.Files, File{r.world.Anchors.Collapse(path), c.digest, program, stamps{st.stamp}})
	return c
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// LookUp records that name, which may have several parts, was looked for in dir.
// It reports whether a file is there.
func (r *Recorder) LookUp(dir, name string) bool {
	_, _, found := r.walk(dir, name)
	return found.exists && !found.isDir
}

// searchRoot spells the directory from which a name is looked up, with no final slash.
func searchRoot(dir, name string) string {
	if filepath.IsAbs(name) {
		return ""
	}
	return strings.TrimRight(cmp.Or(dir, "."), "/")
}

// walk looks up each part of a name, and returns the last that it reached, with its directory.
func (r *Recorder) walk(dir, name string) (parent, last string, found status) {
	dir = searchRoot(dir, name)
	for part := range strings.SplitSeq(name, "/") {
		if part == "" {
			continue
		}
		if parent, last, found = dir, part, r.lookUpPart(dir, part); !found.exists {
			break
		}
		dir += "/" + part
	}
	if found.isDir {
		r.lookUpPart(dir, ".") // the search passes over a directory, but not over a file that takes its name
	}
	return parent, last, found
}

func (r *Recorder) lookUpPart(dir, name string) status {
	searched := r.dirs[dir]
	if searched == nil {
		searched = &searchedDir{status: stat(dir + "/."), found: map[string]status{}}
		searched.lookUp = r.world.lookUps(dir, searched.status)
		r.dirs[dir] = searched
	}
	found, asked := searched.found[name]
	if asked {
		return found
	}
	found = searched.lookUp(name)
	searched.dangling = searched.dangling || found.dangling
	if found.exists && !found.isDir && !found.settledBefore(r.started) {
		r.fail("%s/%s appeared during the compile", dir, name)
	}
	if searched.found[name] = found; found.exists && !found.isDir {
		r.checkRoute(dir + "/" + name)
		r.found[found.stamp] = append(r.found[found.stamp], dir+"/"+name)
	}
	return found
}

// asFound lists each file under the paths that led to it. gcc names a system header by its real
// path, which would stay the same if a link on the search path were turned to another version.
func (r *Recorder) asFound() []File {
	var files []File
	realDirs := map[string]string{}
	for _, file := range r.set.Files {
		named, covered := r.world.Anchors.Expand(file.Path), false
		for _, path := range r.found[file.stamps[0]] {
			if strings.TrimPrefix(path, "./") == strings.TrimPrefix(named, "./") {
				continue
			}
			dir, base := filepath.Split(path)
			if _, ok := realDirs[dir]; !ok {
				realDirs[dir], _ = filepath.EvalSymlinks(dir)
			}
			covered = covered || filepath.IsAbs(named) && realDirs[dir]+"/"+base == named
			files = append(files, File{r.world.Anchors.Collapse(path), file.Digest, file.Program, file.stamps})
		}
		if !covered || slices.Contains(r.found[file.stamps[0]], named) {
			files = append(files, file)
		}
	}
	return files
}

// Set returns what was recorded, or why a result must not be reused on its word.
func (r *Recorder) Set() (*Set, error) {
	set := Set{Files: r.asFound()}
	set.sortFiles()
	for _, path := range slices.Sorted(maps.Keys(r.dirs)) {
		searched := r.dirs[path]
		var present, absent []string
		for name, found := range searched.found {
			if found.exists {
				present = append(present, name)
			} else {
				absent = append(absent, name)
			}
		}
		dir := Dir{Path: r.world.Anchors.Collapse(path), present: joinNames(present), absent: joinNames(absent)}
		if st := searched.status; st.exists && st.settledBefore(r.started) && !searched.dangling {
			dir.stamps.add(st.stamp)
		}
		set.Dirs = append(set.Dirs, dir)
	}
	return &set, r.failure
}
