package explain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/kernkiln/kernkiln/internal/parallel"
)

// Form is how a listing is written.
type Form int

// The forms. Brief is Full for a few commands, and an overview for more.
const (
	Brief Form = iota
	Full
	JSON
)

const (
	// few is how many commands get their stages, and are always explained in full.
	few = 3
	// batchSize is how many commands are held at a time, and explained on all cores.
	batchSize = 256
)

// Listing explains commands as they come, so that a long log takes little memory.
type Listing struct {
	printer
	form     Form
	batch    []Invocation
	written  int
	overview overview
}

// NewListing returns a listing that writes to w.
func NewListing(w io.Writer, form Form) *Listing {
	return &Listing{printer: newPrinter(w), form: form, overview: overview{byText: map[string]*tally{}}}
}

// Add takes the next command.
func (l *Listing) Add(in Invocation) {
	if l.batch = append(l.batch, in); len(l.batch) == batchSize {
		l.writeBatch(nil)
	}
}

// Finish writes the rest. A few commands get their stages from the toolkit.
func (l *Listing) Finish(ctx context.Context, toolkit Toolkit) error {
	graphs, noToolkit := map[int]*Graph{}, false
	if l.written == 0 && len(l.batch) <= few {
		if l.form == Brief {
			l.form = Full
		}
		for i, in := range l.batch {
			graph, err := toolkit.Plan(ctx, in)
			if graphs[i], noToolkit = graph, errors.Is(err, ErrNoToolkit); err != nil && !noToolkit {
				return err
			}
		}
	}
	l.writeBatch(graphs)
	switch {
	case l.form == Brief:
		l.overview.write(l.printer)
	case l.form == JSON:
		fmt.Fprint(l.buffer, "\n  ],\n  \"format\": 1\n}\n")
	case noToolkit:
		l.heading("No nvcc was found, so the stages are not shown; --nvcc names one.")
	}
	return l.close()
}

func (l *Listing) writeBatch(graphs map[int]*Graph) {
	explain := Explain
	if l.form == Brief {
		explain = examine
	}
	for _, e := range parallel.Map(len(l.batch), func(i int) *Explanation { return explain(l.batch[i], graphs[i]) }) {
		l.write(e)
		l.written++
	}
	l.batch = l.batch[:0]
}

func (l *Listing) write(e *Explanation) {
	switch l.form {
	case Brief:
		l.overview.add(e)
	case JSON:
		before := ","
		if l.written == 0 {
			before = "{\n  \"commands\": ["
		}
		text, _ := json.MarshalIndent(e, "    ", "  ") // plain data always encodes
		fmt.Fprintf(l.buffer, "%s\n    %s", before, text)
	case Full:
		if l.written > 0 {
			l.row()
		}
		if l.written > 0 || len(l.batch) > 1 {
			l.row("== " + e.Origin)
		}
		e.write(l.printer)
	}
}
