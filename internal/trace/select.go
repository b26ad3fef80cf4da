package trace

import (
	"iter"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/journal"
)

// Selection says which calls make up a build.
type Selection struct {
	// Dir, if set, is absolute, and keeps the calls that ran in it or compiled a source in it.
	Dir string
	// Since, if set, takes every call that ended after it, and All takes every call. Otherwise
	// the build is the last one: it has no pause as long as Gap, and writes no output twice.
	Since time.Time
	All   bool
	Gap   time.Duration
}

// Records reads the journal for Select, and leaves undecoded what Dir rules out.
func (s Selection) Records(j journal.Journal) iter.Seq[*journal.Record] {
	if s.Dir == "" || runtime.GOOS == "windows" { // where a name may be in any letter case
		return j.Latest()
	}
	return j.Mentioning(filepath.Base(s.Dir))
}

// Select returns the calls in the order of their start. They must come from the last that ended to the first.
func (s Selection) Select(latest iter.Seq[*journal.Record]) (calls []*journal.Record, reachedOldest bool) {
	calls, reachedOldest = s.newestFirst(latest)
	slices.SortStableFunc(calls, func(a, b *journal.Record) int { return a.Start.Compare(b.Start) })
	return calls, reachedOldest
}

func (s Selection) newestFirst(latest iter.Seq[*journal.Record]) (calls []*journal.Record, reachedOldest bool) {
	var (
		// pauses[i] is how long nothing ran between calls[i] and all later ones; negative if they overlap.
		pauses   []time.Duration
		earliest time.Time
		writers  = map[string]int{}
	)
	for call := range latest {
		end := call.Start.Add(call.Wall)
		if end.Before(s.Since) {
			return calls, false
		} else if len(call.Sources) == 0 || !s.holds(call) {
			continue
		}
		if s.All || !s.Since.IsZero() {
			calls = append(calls, call)
			continue
		}
		if len(calls) == 0 {
			earliest = call.Start
		}
		pauses = append(pauses, earliest.Sub(end))
		if pauses[len(calls)] >= s.Gap {
			return calls, false
		}
		// One build ended and the next began between two writes of an output: at the longest pause.
		if rewrite, found := laterWriter(writers, call, len(calls)); found {
			if between := pauses[rewrite+1:]; slices.Max(between) >= 0 {
				return calls[:rewrite+1+slices.Index(between, slices.Max(between))], false
			}
		}
		if calls = append(calls, call); call.Start.Before(earliest) {
			earliest = call.Start
		}
	}
	return calls, true
}

// laterWriter notes a call's first output, and returns the index of the call that wrote it next.
func laterWriter(writers map[string]int, call *journal.Record, index int) (int, bool) {
	if len(call.Outputs) == 0 {
		return 0, false
	}
	path := anchor.Absolute(call.Dir, call.Outputs[0])
	later, found := writers[path]
	writers[path] = index
	return later, found
}

func (s Selection) holds(call *journal.Record) bool {
	inside := func(path string) bool {
		relative, err := filepath.Rel(s.Dir, anchor.Absolute(call.Dir, path))
		return err == nil && filepath.IsLocal(relative)
	}
	return s.Dir == "" || inside(".") || slices.ContainsFunc(call.Sources, inside)
}
