package journal

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Stats counts the calls since the last Zero.
type Stats struct {
	Calls     int                     `json:"calls"`
	Hits      int                     `json:"hits"`
	Failures  int                     `json:"failures"`
	Fallbacks map[string]int          `json:"fallbacks"`
	Stages    map[string]*StageCounts `json:"stages"`
	// Saved is the time that the stages found in a cache took to make.
	Saved time.Duration `json:"saved_ns"`
}

// StageCounts counts the stages of one kind by origin.
type StageCounts struct {
	Ran    int `json:"ran"`
	Cached int `json:"cached"`
	Remote int `json:"remote"`
}

// usualKinds are always listed, so that a script need not test for them.
var usualKinds = []string{"preprocess", "cudafe", "cicc", "ptxas", "fatbinary", "host"}

func newStats() *Stats {
	stats := &Stats{Fallbacks: map[string]int{}, Stages: map[string]*StageCounts{}}
	for _, kind := range usualKinds {
		stats.Stages[kind] = &StageCounts{}
	}
	return stats
}

// tally is the part of a line that counts. A line that only says "zero" restarts the counting.
type tally struct {
	Zero    bool    `json:"zero"`
	Outcome Outcome `json:"outcome,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	Stages  []struct {
		Kind   string
		Origin Origin
		Saved  time.Duration
	} `json:"stages,omitempty"`
}

// Zero restarts the counting. The records stay, for why and trace.
func (j Journal) Zero() error { return j.append(line(tally{Zero: true})) }

// Stats adds up the journal.
func (j Journal) Stats() *Stats { return j.count(j.read("previous"), j.read("current")) }

// count adds segments to the totals.
func (j Journal) count(segments ...[]byte) *Stats {
	stats := newStats()
	if text, ok := payload(j.read("totals")); ok {
		_ = json.Unmarshal(text, stats) // it passed its checksum
	}
	for _, segment := range segments {
		for call := range decode[tally](split(segment)) {
			if call.Zero {
				stats = newStats()
			} else {
				stats.add(call)
			}
		}
	}
	return stats
}

func (s *Stats) add(call *tally) {
	s.Calls++
	switch call.Outcome {
	case Hit:
		s.Hits++
	case Failed:
		s.Failures++
	case Fallback:
		s.Fallbacks[call.Reason]++
	}
	for _, stage := range call.Stages {
		counts := s.Stages[stage.Kind]
		if counts == nil {
			counts = &StageCounts{}
			s.Stages[stage.Kind] = counts
		}
		s.Saved += stage.Saved
		switch stage.Origin {
		case Ran:
			counts.Ran++
		case Cached:
			counts.Cached++
		case Remote:
			counts.Remote++
		}
	}
}

// Kinds lists the kinds counted: the usual ones in the order in which they run, then the rest.
func (s *Stats) Kinds() []string {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Stages)), func(kind string) bool { return slices.Contains(usualKinds, kind) })
	return slices.Concat(usualKinds, others)
}
