package inputs

import (
	"sync"
	"sync/atomic"

	"github.com/kernkiln/kernkiln/internal/anchor"
)

// Sweep looks at the system's files of a lender's last set while the next is on its way. Sources have most of those in common.
type Sweep struct {
	lender  *Lender
	stopped atomic.Bool
	running sync.WaitGroup
	// files and dirs say which of the lender's have been seen unchanged.
	files, dirs []bool
}

// Sweep starts one.
func (l *Lender) Sweep(anchors anchor.Set) *Sweep {
	s := &Sweep{lender: l, files: make([]bool, len(l.Files)), dirs: make([]bool, len(l.Dirs))}
	s.running.Go(func() {
		for at, files := 0, l.latest.Files; at < len(files) && !s.stopped.Load(); {
			dir, count := firstDir(files[at:min(len(files), at+batchSize)])
			held := isSystem(dir) && stampsHold(anchors.Expand(dir), files[at:at+count])
			for ; count > 0; at, count = at+1, count-1 {
				s.files[at] = held
			}
		}
		for i := 0; i < len(l.latest.Dirs) && !s.stopped.Load(); i++ {
			if dir := &l.latest.Dirs[i]; isSystem(dir.Path) {
				st := stat(anchors.Expand(dir.Path) + "/.")
				s.dirs[i] = st.exists && dir.stamps.has(st.stamp)
			}
		}
	})
	return s
}

// Stop ends the sweep where it is.
func (s *Sweep) Stop() {
	s.stopped.Store(true)
	s.running.Wait()
}

// Divide stops the sweep, and lends to a set. It returns what is known to hold, the rest
// of the system's files, and all that only the call itself can check.
func (s *Sweep) Divide(set *Set) (swept, system, own *Set) {
	s.Stop()
	swept, system, own = &Set{Files: make([]File, 0, len(set.Files))}, &Set{}, &Set{Conditions: set.Conditions}
	partFor := func(path string, lentFrom int, held []bool) *Set {
		if !isSystem(path) {
			return own
		} else if lentFrom >= 0 && held[lentFrom] {
			return swept
		}
		return system
	}
	for _, file := range set.Files {
		part := partFor(file.Path, s.lender.lendToFile(&file), s.files)
		part.Files = append(part.Files, file)
	}
	for _, dir := range set.Dirs {
		part := partFor(dir.Path, s.lender.lendToDir(&dir), s.dirs)
		part.Dirs = append(part.Dirs, dir)
	}
	return swept, system, own
}
