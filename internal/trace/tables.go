package trace

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kernkiln/kernkiln/internal/report"
)

// table is one ranking, for the terminal and for the page. Its first row has the headings.
type table struct {
	Title, Note string
	report.Grid
}

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		cells[i] = report.Printable(cell)
	}
	t.Rows = append(t.Rows, cells)
}

func newTable(title string, textColumns int, headings ...string) *table {
	return &table{Title: title, Grid: report.Grid{Rows: [][]string{headings}, TextColumns: textColumns}}
}

func duration(d time.Duration) string {
	switch {
	case d == 0:
		return "0"
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func size(bytes int64) string {
	if bytes <= 0 {
		return "?"
	}
	return humanize.IBytes(uint64(bytes))
}

func share(part, whole time.Duration) string {
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(whole, 1)))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// headline has the build's totals as sentences.
func (s *Summary) headline() []string {
	outcomes := []string{count(s.Hits, "cache hit")}
	if s.Failures > 0 {
		outcomes = append(outcomes, fmt.Sprintf("%d failed", s.Failures))
	}
	for _, reason := range slices.Sorted(maps.Keys(s.Fallbacks)) {
		outcomes = append(outcomes, fmt.Sprintf("%d left to plain nvcc (%s)", s.Fallbacks[reason], report.Printable(reason)))
	}
	lines := []string{fmt.Sprintf("%s in %s, from %s: %s.", count(s.Calls, "call"), duration(s.Wall), s.Start.Local().Format(time.DateTime), strings.Join(outcomes, ", "))}
	if s.Work > 0 {
		lines = append(lines, fmt.Sprintf("Stages ran for %s in all: %.1f at once on average, and %d at most.", duration(s.Work), float64(s.Work)/float64(s.Wall), s.MostAtOnce))
	}
	if s.Saved > 0 {
		lines = append(lines, fmt.Sprintf("The cache saved %s of stages, %s of the whole.", duration(s.Saved), share(s.Saved, s.Saved+s.Work)))
	} else {
		lines = append(lines, "The cache saved no time.")
	}
	if s.PeakMemory > 0 && len(s.Largest) > 0 {
		largest := s.Largest[0]
		lines = append(lines, fmt.Sprintf("Peak memory was at most %s, %s into the build. The largest stage took %s: %s of %s.",
			size(s.PeakMemory), duration(s.PeakAt), size(largest.Peak), report.Printable(largest.Name), report.Printable(largest.File)))
	} else if s.Work > 0 {
		lines = append(lines, "Peak memory is unknown.")
	}
	return lines
}

// tables leaves out those with no rows.
func (s *Summary) tables() []*table {
	files := newTable("Slowest files", 2, "file", "time", "work", "saved", "memory", "outcome", "slowest stage")
	for _, f := range s.Files {
		files.add(f.Name, duration(f.Wall), duration(f.Work), duration(f.Saved), peakOf(f.Peak, f.Work), string(f.Outcome), f.Slowest)
	}
	kinds := newTable("Time by stage", 0, "stage", "work", "share", "ran", "cached", "remote", "saved", "memory")
	for _, k := range s.Kinds {
		kinds.add(k.Name, duration(k.Work), share(k.Work, s.Work), strconv.Itoa(k.Ran), strconv.Itoa(k.Cached), strconv.Itoa(k.Remote), duration(k.Saved), peakOf(k.Peak, k.Work))
	}
	headers := newTable("Headers that add the most text", 0, "header", "in all", "calls", "each")
	for _, h := range s.Headers {
		headers.add(h.Path, size(h.Bytes), strconv.Itoa(h.Calls), size(h.Bytes/int64(h.Calls)))
	}
	all := []*table{files, kinds, stageTable("Slowest stages", s.Slowest), s.criticalTable(), headers}
	return slices.DeleteFunc(all, func(t *table) bool { return len(t.Rows) == 1 })
}

// peakOf tells the memory of no work from an unknown one.
func peakOf(peak int64, work time.Duration) string {
	if work == 0 {
		return "-"
	}
	return size(peak)
}

func stageTable(title string, stages []Stage) *table {
	t := newTable(title, 1, "file", "start", "queued", "time", "memory", "stage")
	for _, stage := range stages {
		t.add(stage.File, duration(stage.Start), duration(stage.Queued), duration(stage.Wall), size(stage.Peak), stage.Name)
	}
	return t
}

func (s *Summary) criticalTable() *table {
	path := s.Critical
	t := stageTable("Critical path", path.Stages)
	if len(path.Stages) < path.Length {
		t.Title += fmt.Sprintf(": the longest %d of %d stages", len(path.Stages), path.Length)
	}
	t.Note = fmt.Sprintf("Of %s: %s running, %s waiting for a slot, %s between stages and calls.\nWith any number of cores, %s alone takes %s.",
		duration(s.Wall), duration(path.Running), duration(path.Queued), duration(max(s.Wall-path.Running-path.Queued, 0)),
		report.Printable(path.FloorFile), duration(path.Floor))
	return t
}

// WriteText fits the tables in width columns, or cuts nothing if width is 0.
func (s *Summary) WriteText(w io.Writer, width int) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, strings.Join(s.headline(), "\n"))
	for _, t := range s.tables() {
		fmt.Fprintf(out, "\n%s\n", t.Title)
		if err := t.Write(out, width); err != nil {
			return err
		}
		if t.Note != "" {
			fmt.Fprintln(out, t.Note)
		}
	}
	return out.Flush()
}
