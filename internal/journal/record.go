// Package journal keeps a record of each call, from which stats, why and trace are read.
package journal

import "time"

// Outcome is how a call ended.
type Outcome string

// The outcomes.
const (
	Hit      Outcome = "hit"
	Built    Outcome = "built"
	Failed   Outcome = "failed"
	Fallback Outcome = "fallback"
)

// Origin is where a stage's result came from.
type Origin string

// The origins. Remote covers both the server's cache and its workers.
const (
	Ran    Origin = "ran"
	Cached Origin = "cached"
	Remote Origin = "remote"
)

// Record is one call. Durations are in nanoseconds.
type Record struct {
	Start time.Time     `json:"start"`
	Wall  time.Duration `json:"wall"`
	Dir   string        `json:"dir"`
	// Sources and Outputs are as the command spelled them.
	Sources []string `json:"sources,omitempty"`
	Outputs []string `json:"outputs,omitempty"`
	Outcome Outcome  `json:"outcome"`
	Status  int      `json:"status,omitempty"`
	// Reason names why a call went to the plain compiler, and Detail says what was met.
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Changes are the files, flags and tools that differ from the last compile of this output.
	Changes []string `json:"changes,omitempty"`
	// NotStored says why the same call will not be a whole-call hit next time.
	NotStored string `json:"not_stored,omitempty"`
	// RemoteTrouble says why the server was of less use than it should have been.
	RemoteTrouble string   `json:"remote_trouble,omitempty"`
	Stages        []Stage  `json:"stages,omitempty"`
	Headers       []Header `json:"headers,omitempty"`
}

// Stage is one stage of a call.
type Stage struct {
	Kind string `json:"kind"`
	Arch string `json:"arch,omitempty"`
	// Source is an index into the record's sources, or -1 for a stage of linking.
	Source int    `json:"source,omitempty"`
	Origin Origin `json:"origin"`
	// After holds the indexes of the stages that this one waited for.
	After []int `json:"after,omitempty"`
	// Start counts from the record's, and excludes Queued, the wait for a slot.
	Start  time.Duration `json:"start,omitempty"`
	Queued time.Duration `json:"queued,omitempty"`
	Wall   time.Duration `json:"wall,omitempty"`
	CPU    time.Duration `json:"cpu,omitempty"`
	Peak   int64         `json:"peak,omitempty"`
	// Saved is how long a result that was not run here took to make.
	Saved time.Duration `json:"saved,omitempty"`
	// Why says what made the stage run, and Shortcut what made the run shorter.
	Why      string `json:"why,omitempty"`
	Shortcut string `json:"shortcut,omitempty"`
	Status   int    `json:"status,omitempty"`
}

// Header is a header's share of a source's preprocessed text, with all that it includes.
type Header struct {
	Path  string `json:"path"`
	Bytes int    `json:"bytes"`
}
