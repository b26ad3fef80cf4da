package trace

import (
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/report/page"
)

//go:embed page.html
var layout string

const (
	// maxBars keeps the page of a large build quick to open; the Perfetto trace has every stage.
	maxBars = 4000
	// chartColumns is the resolution of the memory chart.
	chartColumns = 1000
	// The timeline's rows shrink, in pixels, to keep it about this tall.
	timelineHeight, tallestRow, shortestRow = 420, 24, 3
	shortestLabelledRow                     = 16
)

// colouredKinds have a colour of their own in page.html.
var colouredKinds = []string{"preprocess", "cudafe", "cicc", "ptxas", "host"}

type bar struct {
	Left, Width float64
	Lane        int
	Colour      string
	Critical    bool
	Label, Tip  string
}

// Section is the build's part of the HTML page. It needs no script.
func (b *Build) Section(s *Summary) (page.Section, error) {
	parsed, err := template.New("trace").Funcs(template.FuncMap{
		"isText": func(t *table, column int) bool { return column == 0 || column >= len(t.Rows[0])-t.TextColumns },
	}).Parse(layout)
	if err != nil {
		return page.Section{}, err
	}
	bars, rows := b.bars()
	row := min(max(timelineHeight/max(rows, 1), shortestRow), tallestRow)
	var ticks []string
	for i := range time.Duration(5) {
		ticks = append(ticks, duration(b.Wall/4*i))
	}
	var body strings.Builder
	err = parsed.Execute(&body, map[string]any{
		"Tiles": [][2]string{
			{duration(s.Wall), "from start to end"}, {fmt.Sprintf("%d of %d", s.Hits, s.Calls), "calls were cache hits"},
			{duration(s.Work), "of stages ran"}, {duration(s.Saved), "of stages saved by the cache"}, {peakOf(s.PeakMemory, s.Work), "of memory at most"},
		},
		"Headline": s.headline(), "Tables": s.tables(), "Kinds": colouredKinds, "Ticks": ticks,
		"Bars": bars, "Hidden": len(b.spans) - len(bars), "Rows": rows, "Row": row, "Labelled": row >= shortestLabelledRow,
		"Memory": b.memoryOutline(s.PeakMemory), "Peak": size(s.PeakMemory), "Columns": chartColumns,
	})
	return page.Section{Title: "Where the build's time went", Body: template.HTML(body.String())}, err
}

func (b *Build) bars() (bars []bar, rows int) {
	critical, shown := map[*span]bool{}, map[*span]bool{}
	for _, s := range b.criticalPath() {
		critical[s] = true
	}
	for _, s := range top(b.spans, maxBars, (*span).wall) {
		shown[s] = true
	}
	percent := func(d time.Duration) float64 { return 100 * float64(d) / float64(b.Wall) }
	var taken lanes
	for _, s := range b.spans {
		if !shown[s] {
			continue
		}
		file, colour := b.fileOf(s), "other"
		tip := fmt.Sprintf("%s: %s\n%s, from %s", file, s.label(), duration(s.wall()), duration(s.start))
		if s.Origin != journal.Ran {
			tip += ", " + string(s.Origin)
		} else if slices.Contains(colouredKinds, s.Kind) {
			colour = s.Kind
		}
		if s.Peak > 0 {
			tip += ", " + size(s.Peak)
		}
		name := file[strings.LastIndexAny(file, `/\`)+1:]
		bars = append(bars, bar{percent(s.start), percent(s.wall()), taken.place(s.start, s.end), colour, critical[s], name + " " + s.label(), tip})
	}
	return bars, len(taken)
}

// memoryOutline returns the points of a polygon 100 high, with each column at its highest load.
func (b *Build) memoryOutline(peak int64) string {
	if peak <= 0 {
		return ""
	}
	var highest [chartColumns + 1]int64
	column := func(d time.Duration) int { return int(float64(d) / float64(b.Wall) * chartColumns) }
	loads := b.loads()
	for i, load := range loads[:len(loads)-1] {
		for x := column(load.at); x <= column(loads[i+1].at); x++ {
			highest[x] = max(highest[x], load.memory)
		}
	}
	var points strings.Builder
	for x, memory := range highest {
		fmt.Fprintf(&points, "%d,%.0f ", x, 100-100*float64(memory)/float64(peak))
	}
	return fmt.Sprintf("0,100 %s%d,100", &points, chartColumns)
}
