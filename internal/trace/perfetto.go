package trace

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/kernkiln/kernkiln/internal/journal"
)

// event is one of the Trace Event Format, which Perfetto and chrome://tracing read. Times are in microseconds.
type event struct {
	Name     string    `json:"name"`
	Category string    `json:"cat,omitempty"`
	Phase    string    `json:"ph"`
	Start    int64     `json:"ts"`
	Length   *int64    `json:"dur,omitempty"`
	Process  int       `json:"pid"`
	Thread   int       `json:"tid"`
	Args     eventArgs `json:"args"`
}

type eventArgs struct {
	Name     string         `json:"name,omitempty"`
	Value    *int64         `json:"value,omitempty"`
	File     string         `json:"file,omitempty"`
	Origin   journal.Origin `json:"origin,omitempty"`
	Why      string         `json:"why,omitempty"`
	Shortcut string         `json:"shortcut,omitempty"`
	Status   int            `json:"status,omitempty"`
	QueuedMS int64          `json:"queued_ms,omitempty"`
	CPUMS    int64          `json:"cpu_ms,omitempty"`
	SavedMS  int64          `json:"saved_ms,omitempty"`
	Peak     int64          `json:"peak_bytes,omitempty"`
}

// The viewer's processes are groups of rows.
const (
	criticalGroup = iota + 1
	callGroup
	stageGroup
)

// WritePerfetto writes the critical path, every call, every stage, and counters of the load.
// Slices that overlap get rows of their own, since a viewer takes those of one row to be nested.
func (b *Build) WritePerfetto(w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	encoder, separator := json.NewEncoder(out), ""
	write := func(e event) {
		fmt.Fprint(out, separator)
		_ = encoder.Encode(e) // the buffer keeps its error for Flush
		separator = ","
	}
	rows := map[int]*lanes{criticalGroup: {}, callGroup: {}, stageGroup: {}}
	slice := func(group int, name, category string, start, end time.Duration, args eventArgs) {
		known := len(*rows[group])
		lane := rows[group].place(start, end)
		thread := (lane+1)*10 + group // unique among all processes, as a real thread's number is
		if lane == known {
			write(event{Name: "thread_name", Phase: "M", Process: group, Thread: thread, Args: eventArgs{Name: fmt.Sprintf("row %d", lane+1)}})
		}
		write(event{name, category, "X", start.Microseconds(), new(end.Microseconds() - start.Microseconds()), group, thread, args})
	}
	stage := func(group int, s *span) {
		slice(group, s.label(), s.Kind, s.start, s.end, eventArgs{
			File: b.fileOf(s), Origin: s.Origin, Why: s.Why, Shortcut: s.Shortcut, Status: s.Status,
			QueuedMS: s.Queued.Milliseconds(), CPUMS: s.CPU.Milliseconds(), SavedMS: s.Saved.Milliseconds(), Peak: s.Peak,
		})
	}

	fmt.Fprintln(out, `{"displayTimeUnit":"ms","otherData":{"kernkiln_format":1},"traceEvents":[`)
	for i, name := range []string{"critical path", "calls", "stages"} {
		write(event{Name: "process_name", Phase: "M", Process: criticalGroup + i, Args: eventArgs{Name: name}})
	}
	for _, s := range b.criticalPath() {
		stage(criticalGroup, s)
	}
	for _, c := range b.calls {
		slice(callGroup, c.name, string(c.Outcome), c.start, c.end, eventArgs{Why: c.Reason, Status: c.Status})
	}
	for _, s := range b.spans {
		stage(stageGroup, s)
	}
	for _, load := range b.loads() {
		write(event{Name: "running stages", Phase: "C", Start: load.at.Microseconds(), Process: stageGroup, Args: eventArgs{Value: new(int64(load.stages))}})
		write(event{Name: "memory at most, bytes", Phase: "C", Start: load.at.Microseconds(), Process: stageGroup, Args: eventArgs{Value: &load.memory}})
	}
	fmt.Fprintln(out, "]}")
	return out.Flush()
}
