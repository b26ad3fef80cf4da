package inputs

import (
	"iter"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

// refreshAfter is the number of bytes read, or their equal in opened files, from
// which saving new stamps costs less than reading again.
const (
	refreshAfter = 1 << 20
	costOfOpen   = 16 << 10
)

const (
	// checksPerWorker is how many checks repay the waking of another thread.
	checksPerWorker = 100
	batchSize       = 32
)

// Holds reports whether everything in the set is as it was. It notes new stamps in the
// set, and says whether they are worth saving. The checks are most of a hit, so they share the cores.
func (w *World) Holds(set *Set) (holds, refresh bool) {
	var next, cost atomic.Int64
	var changed atomic.Bool
	count := set.checks()
	work := func() {
		for i := 0; i < count && !changed.Load(); {
			i = int(next.Add(batchSize)) - batchSize
			if !w.batchHolds(set, i, min(i+batchSize, count), &cost) {
				changed.Store(true)
			}
		}
	}
	var workers sync.WaitGroup
	for range min(count/checksPerWorker, runtime.GOMAXPROCS(0)-1, 3) {
		workers.Go(work)
	}
	work()
	workers.Wait()
	return !changed.Load(), !changed.Load() && cost.Load() > refreshAfter
}

// Changes describes each thing in the set that is no longer as it was.
func (w *World) Changes(set *Set) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range set.checks() {
			if change := w.check(set, i, new(atomic.Int64)); change != "" && !yield(change) {
				return
			}
		}
	}
}

func (s *Set) checks() int { return len(s.Conditions) + len(s.Files) + len(s.Dirs) }

func (w *World) batchHolds(set *Set, from, to int, cost *atomic.Int64) bool {
	for from < to {
		end, quick := from+1, false
		if from < len(set.Files) {
			dir, count := firstDir(set.Files[from:min(to, len(set.Files))])
			end, quick = from+count, count > 2 && stampsHold(w.Anchors.Expand(dir), set.Files[from:from+count])
		}
		for ; from < end; from++ {
			if !quick && w.check(set, from, cost) != "" {
				return false
			}
		}
	}
	return true
}

// firstDir returns the directory of the first file, and how many in a row lie there.
func firstDir(files []File) (dir string, count int) {
	dir = dirOf(files[0].Path)
	for count < len(files) && dirOf(files[count].Path) == dir {
		count++
	}
	return dir, count
}

func dirOf(path string) string { return path[:strings.LastIndexByte(path, '/')+1] }

// check describes the change in one of the set's files, conditions and directories, or returns empty.
func (w *World) check(set *Set, i int, cost *atomic.Int64) string {
	if i < len(set.Files) {
		return w.checkFile(&set.Files[i], cost)
	}
	if i -= len(set.Files); i >= len(set.Conditions) {
		return w.checkDir(&set.Dirs[i-len(set.Conditions)], cost)
	}
	if condition := set.Conditions[i]; w.Value(condition.Name) != condition.Value {
		return describe(condition.Name) + " changed"
	}
	return ""
}

func describe(condition string) string {
	if program, ok := strings.CutPrefix(condition, "?"); ok {
		return "the " + program + " on PATH"
	}
	return condition
}

func (w *World) checkFile(file *File, cost *atomic.Int64) string {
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
		cost.Add(costOfOpen + st.size)
	}
	return ""
}

func (w *World) checkDir(dir *Dir, cost *atomic.Int64) string {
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
	lookUp := func(name string) status { return statEntry(path + "/" + name) }
	if len(absent) > 8 || !st.exists { // fewer are not worth a listing
		lookUp = w.lookUps(path, st)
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
		cost.Add(costOfOpen)
	}
	return ""
}
