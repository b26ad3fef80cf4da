package inputs

import (
	"iter"
	"strings"
)

// refreshAfter is the number of bytes read, or their equal in opened files, from
// which saving new stamps costs less than reading again.
const (
	refreshAfter = 1 << 20
	costOfOpen   = 16 << 10
)

// Holds reports whether everything in the set is as it was. It notes new stamps in the
// set, and says whether they are worth saving.
func (w *World) Holds(set *Set) (holds, refresh bool) {
	var cost int64
	for range w.changes(set, &cost) {
		return false, false
	}
	return true, cost > refreshAfter
}

// Changes describes each thing in the set that is no longer as it was.
func (w *World) Changes(set *Set) iter.Seq[string] { return w.changes(set, new(int64)) }

func (w *World) changes(set *Set, cost *int64) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, condition := range set.Conditions {
			if w.Value(condition.Name) != condition.Value && !yield(describe(condition.Name)+" changed") {
				return
			}
		}
		for i := range set.Files {
			if change := w.checkFile(&set.Files[i], cost); change != "" && !yield(change) {
				return
			}
		}
		for i := range set.Dirs {
			if change := w.checkDir(&set.Dirs[i], cost); change != "" && !yield(change) {
				return
			}
		}
	}
}

func describe(condition string) string {
	if program, ok := strings.CutPrefix(condition, "?"); ok {
		return "the " + program + " on PATH"
	}
	return condition
}

func (w *World) checkFile(file *File, cost *int64) string {
	path := w.Anchors.Expand(file.Path)
	st := stat(path)
	if !st.exists {
		return path + " is gone"
	}
	if file.stamps.has(st.stamp) {
		return ""
	}
	settled := st.settledBefore(Now())
	if now, err := w.read(path, st, file.Program); err != nil || now.digest != file.Digest {
		return path + " changed"
	}
	if settled && stat(path).stamp == st.stamp {
		file.stamps.add(st.stamp)
		*cost += costOfOpen + st.size
	}
	return ""
}

func (w *World) checkDir(dir *Dir, cost *int64) string {
	path := w.Anchors.Expand(dir.Path)
	st := stat(path + "/.")
	if dir.stamps.has(st.stamp) && st.exists {
		return ""
	}
	settled := st.settledBefore(Now())
	for _, name := range splitNames(dir.present) {
		if !stat(path + "/" + name).exists {
			return path + "/" + name + " is gone"
		}
	}
	absent := splitNames(dir.absent)
	lookUp := func(name string) status { return w.lookUp(path, st, name) }
	if len(absent) < 16 { // too few to be worth a listing
		lookUp = func(name string) status { return statEntry(path + "/" + name) }
	}
	if !st.exists {
		return ""
	}
	for _, name := range absent {
		found := lookUp(name)
		if found.exists {
			return path + "/" + name + " appeared"
		}
		settled = settled && !found.dangling
	}
	if settled && stat(path+"/.").stamp == st.stamp {
		dir.stamps.add(st.stamp)
		*cost += costOfOpen
	}
	return ""
}
