// Package trace says where a build's time and memory went, from the journal's records of its calls.
package trace

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/journal"
)

// Build is the calls of one build on one clock, which starts with the first.
type Build struct {
	Start time.Time
	Wall  time.Duration

	calls []*call
	// spans are the stages that took time, in the order of their start.
	spans []*span
	// base is the directory that names are relative to.
	base string
}

type call struct {
	*journal.Record
	name       string
	start, end time.Duration
	// spans has one for each of the record's stages, or one for a call that has none.
	spans []span
}

type span struct {
	*journal.Stage
	call       *call
	start, end time.Duration
}

// wholeCall is the kind of a call that was not split into stages.
const wholeCall = "nvcc"

// NewBuild takes calls in the order of their start. Files under base are named relative to it.
func NewBuild(records []*journal.Record, base string) *Build {
	b := &Build{base: base}
	if len(records) > 0 {
		b.Start = records[0].Start
	}
	for _, record := range records {
		c := &call{Record: record, name: b.nameOf(record), start: sane(record.Start.Sub(b.Start))}
		c.end = c.start + sane(record.Wall)
		stages := record.Stages
		if len(stages) == 0 && record.Outcome != journal.Hit {
			stages = []journal.Stage{{Kind: wholeCall, Origin: journal.Ran, Wall: record.Wall, Status: record.Status}}
		}
		c.spans = make([]span, len(stages))
		for i := range stages {
			s := &c.spans[i]
			s.Stage, s.call = &stages[i], c
			s.start = min(c.start+sane(s.Start), c.end)
			for _, before := range s.After {
				// A stage found in the cache has no times. It was ready when its inputs were.
				if s.Wall <= 0 && before >= 0 && before < i {
					s.start = max(s.start, c.spans[before].end)
				}
			}
			if s.end = min(s.start+sane(s.Wall), c.end); s.end > s.start {
				b.spans = append(b.spans, s)
			}
		}
		b.calls, b.Wall = append(b.calls, c), max(b.Wall, c.end)
	}
	slices.SortFunc(b.spans, func(x, y *span) int { return cmp.Compare(x.start, y.start) })
	return b
}

// sane bounds a time from a clock that has jumped, so that a sum of a few cannot overflow.
func sane(d time.Duration) time.Duration { return min(max(d, 0), 1<<61) }

func (b *Build) shorten(record *journal.Record, path string) string {
	path = anchor.Absolute(record.Dir, path)
	if relative, err := filepath.Rel(b.base, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

// nameOf is the source of a compile, or the output of a link.
func (b *Build) nameOf(record *journal.Record) string {
	switch sources := record.Sources; {
	case len(sources) == 0:
		return wholeCall
	case len(record.Outputs) == 1 && (len(sources) > 1 || slices.Contains([]string{".o", ".obj", ".a"}, filepath.Ext(sources[0]))):
		return b.shorten(record, record.Outputs[0])
	case len(sources) > 1:
		return fmt.Sprintf("%s and %d more", b.shorten(record, sources[0]), len(sources)-1)
	default:
		return b.shorten(record, sources[0])
	}
}

func (s *span) label() string {
	if s.Arch == "" {
		return s.Kind
	}
	return s.Kind + " " + s.Arch
}

// ranHere tells work on this machine from a look-up in the cache or a wait for the server.
func (s *span) ranHere() bool { return s.Origin == journal.Ran }

// fileOf names the source of a stage, where its call has several.
func (b *Build) fileOf(s *span) string {
	if sources := s.call.Sources; len(sources) > 1 && s.Kind != wholeCall && s.Source >= 0 && s.Source < len(sources) {
		return b.shorten(s.call.Record, sources[s.Source])
	}
	return s.call.name
}

// load is what is running from one moment until the next load's.
type load struct {
	at     time.Duration
	stages int
	// memory adds up their peaks.
	memory int64
}

func (b *Build) loads() []load {
	changes := make([]load, 0, 2*len(b.spans))
	for _, s := range b.spans {
		if s.ranHere() {
			changes = append(changes, load{s.start, 1, s.Peak}, load{s.end, -1, -s.Peak})
		}
	}
	slices.SortFunc(changes, func(x, y load) int { return cmp.Compare(x.at, y.at) })
	loads, now := changes[:0], load{}
	for i, change := range changes {
		now = load{change.at, now.stages + change.stages, now.memory + change.memory}
		if i+1 == len(changes) || changes[i+1].at != change.at {
			loads = append(loads, now)
		}
	}
	return loads
}

// lanes holds when each row of a timeline becomes free.
type lanes []time.Duration

// place returns the first row that is free at start. Intervals must come in the order of their start.
func (l *lanes) place(start, end time.Duration) int {
	lane := slices.IndexFunc(*l, func(free time.Duration) bool { return free <= start })
	if lane < 0 {
		lane, *l = len(*l), append(*l, 0)
	}
	(*l)[lane] = end
	return lane
}
