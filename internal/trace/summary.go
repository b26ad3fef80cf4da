package trace

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/kernkiln/kernkiln/internal/journal"
)

// Summary is a build's totals, and the first rows of each ranking. Durations are in
// nanoseconds and sizes in bytes. A size of zero is unknown, and is left out of JSON.
type Summary struct {
	Start time.Time     `json:"start"`
	Wall  time.Duration `json:"wall_ns"`

	Calls     int            `json:"calls"`
	Hits      int            `json:"hits"`
	Failures  int            `json:"failures"`
	Fallbacks map[string]int `json:"fallbacks"`

	// Work adds up the stages that ran here, and Queued their waits for a slot.
	Work   time.Duration `json:"work_ns"`
	Queued time.Duration `json:"queued_ns"`
	// Saved is what the stages found in a cache, or run on a server, took to make.
	Saved time.Duration `json:"saved_ns"`
	// MostAtOnce counts stages. PeakMemory is the largest sum of the peaks of stages that ran together.
	MostAtOnce int           `json:"most_at_once"`
	PeakMemory int64         `json:"peak_memory,omitempty"`
	PeakAt     time.Duration `json:"peak_at_ns,omitempty"`

	Files    []File       `json:"files"`
	Kinds    []Kind       `json:"kinds"`
	Slowest  []Stage      `json:"slowest_stages"`
	Largest  []Stage      `json:"largest_stages"`
	Critical CriticalPath `json:"critical_path"`
	Headers  []Header     `json:"headers"`
}

// File is one call.
type File struct {
	Name    string          `json:"name"`
	Outcome journal.Outcome `json:"outcome"`
	Wall    time.Duration   `json:"wall_ns"`
	Work    time.Duration   `json:"work_ns"`
	Saved   time.Duration   `json:"saved_ns"`
	Peak    int64           `json:"peak_memory,omitempty"`
	// Slowest is its slowest stage.
	Slowest string `json:"slowest_stage,omitempty"`
}

// Kind adds up the stages of one kind.
type Kind struct {
	Name   string        `json:"name"`
	Ran    int           `json:"ran"`
	Cached int           `json:"cached"`
	Remote int           `json:"remote"`
	Work   time.Duration `json:"work_ns"`
	Saved  time.Duration `json:"saved_ns"`
	Peak   int64         `json:"peak_memory,omitempty"`
}

// Stage is one run of a stage.
type Stage struct {
	File   string        `json:"file"`
	Name   string        `json:"stage"`
	Start  time.Duration `json:"start_ns"`
	Wall   time.Duration `json:"wall_ns"`
	Queued time.Duration `json:"queued_ns"`
	Peak   int64         `json:"peak_memory,omitempty"`
}

// CriticalPath is the chain of stages that the build's end waited for.
type CriticalPath struct {
	// Stages has the longest of its Length stages, in their order.
	Stages []Stage `json:"stages"`
	Length int     `json:"length"`
	// Running and Queued are its parts of the build's time. The rest passed between stages and between calls.
	Running time.Duration `json:"running_ns"`
	Queued  time.Duration `json:"queued_ns"`
	// Floor is the longest chain of stages within one call, which more cores cannot shorten.
	Floor     time.Duration `json:"floor_ns"`
	FloorFile string        `json:"floor_file"`
}

// Header is the preprocessed text that a header, with all that it includes, gave to the build.
type Header struct {
	Path  string `json:"path"`
	Calls int    `json:"calls"`
	Bytes int64  `json:"bytes"`
}

// Summarize keeps the first rows of each ranking.
func (b *Build) Summarize(rows int) *Summary {
	s := &Summary{Start: b.Start, Wall: b.Wall, Calls: len(b.calls), Fallbacks: map[string]int{}}
	kinds := map[string]*Kind{}
	for _, c := range b.calls {
		switch c.Outcome {
		case journal.Hit:
			s.Hits++
		case journal.Fallback:
			s.Fallbacks[c.Reason]++
		}
		if c.Outcome == journal.Failed || c.Status != 0 {
			s.Failures++
		}
		s.Files = append(s.Files, s.addCall(c, kinds))
		if floor := c.floor(); floor > s.Critical.Floor {
			s.Critical.Floor, s.Critical.FloorFile = floor, c.name
		}
	}
	s.Files = top(s.Files, rows, func(f File) time.Duration { return f.Wall })
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		s.Kinds = append(s.Kinds, *kinds[name])
	}
	s.Kinds = top(s.Kinds, len(s.Kinds), func(k Kind) time.Duration { return k.Work })
	for _, load := range b.loads() {
		if s.MostAtOnce = max(s.MostAtOnce, load.stages); load.memory > s.PeakMemory {
			s.PeakMemory, s.PeakAt = load.memory, load.at
		}
	}
	worked := slices.DeleteFunc(slices.Clone(b.spans), func(x *span) bool { return x.Origin == journal.Cached })
	s.Slowest = b.stages(top(worked, rows, (*span).wall))
	s.Largest = b.stages(top(slices.DeleteFunc(worked, func(x *span) bool { return x.Peak <= 0 }), rows, func(x *span) int64 { return x.Peak }))
	s.addCriticalPath(b, rows)
	s.Headers = top(b.headers(), rows, func(h Header) int64 { return h.Bytes })
	return s
}

func (s *span) wall() time.Duration { return s.end - s.start }

func (s *Summary) addCall(c *call, kinds map[string]*Kind) File {
	file := File{Name: c.name, Outcome: c.Outcome, Wall: c.end - c.start}
	var slowest *span
	for i := range c.spans {
		stage := &c.spans[i]
		kind := kinds[stage.Kind]
		if kind == nil {
			kind = &Kind{Name: stage.Kind}
			kinds[stage.Kind] = kind
		}
		switch stage.Origin {
		case journal.Ran:
			kind.Ran++
			kind.Work, kind.Peak = kind.Work+stage.wall(), max(kind.Peak, stage.Peak)
			file.Work, file.Peak = file.Work+stage.wall(), max(file.Peak, stage.Peak)
		case journal.Cached:
			kind.Cached++
		case journal.Remote:
			kind.Remote++
		}
		kind.Saved, file.Saved, s.Queued = kind.Saved+stage.Saved, file.Saved+stage.Saved, s.Queued+stage.Queued
		if stage.Origin != journal.Cached && stage.wall() > 0 && (slowest == nil || stage.wall() > slowest.wall()) {
			slowest = stage
		}
	}
	if s.Work, s.Saved = s.Work+file.Work, s.Saved+file.Saved; slowest != nil {
		file.Slowest = slowest.label()
	}
	return file
}

func (s *Summary) addCriticalPath(b *Build, rows int) {
	path := b.criticalPath()
	for _, stage := range path {
		s.Critical.Running += stage.wall()
		s.Critical.Queued += stage.Queued
	}
	longest := top(path, rows, func(x *span) time.Duration { return x.wall() + x.Queued })
	slices.SortFunc(longest, func(x, y *span) int { return cmp.Compare(x.start, y.start) })
	s.Critical.Stages, s.Critical.Length = b.stages(longest), len(path)
}

func (b *Build) stages(spans []*span) []Stage {
	stages := make([]Stage, len(spans))
	for i, s := range spans {
		stages[i] = Stage{b.fileOf(s), s.label(), s.start, s.wall(), s.Queued, s.Peak}
	}
	return stages
}

func (b *Build) headers() (headers []Header) {
	// A build names the same header in the same way thousands of times, so each spelling is resolved once.
	spellings, indexes := map[[2]string]int{}, map[string]int{}
	for _, c := range b.calls {
		for _, header := range c.Headers {
			index, known := spellings[[2]string{c.Dir, header.Path}]
			if !known {
				path := b.shorten(c.Record, header.Path)
				if index, known = indexes[path]; !known {
					index, headers = len(headers), append(headers, Header{Path: path})
				}
				spellings[[2]string{c.Dir, header.Path}], indexes[path] = index, index
			}
			headers[index].Calls++
			headers[index].Bytes += int64(header.Bytes)
		}
	}
	return headers
}

// top returns the items with the largest keys, the largest first. Of equals the earlier wins.
func top[T any, K cmp.Ordered](items []T, count int, key func(T) K) []T {
	best := make([]T, 0, min(count, len(items))+1)
	for _, item := range items {
		if len(best) == count && key(item) <= key(best[count-1]) {
			continue
		}
		at := sort.Search(len(best), func(i int) bool { return key(best[i]) < key(item) })
		best = slices.Insert(best, at, item)[:min(count, len(best)+1)]
	}
	return best
}
