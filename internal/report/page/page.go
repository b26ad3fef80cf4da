// Package page writes a report as one self-contained HTML page.
package page

import (
	_ "embed"
	"html/template"
	"io"

	"github.com/kernkiln/kernkiln/internal/report"
)

// Section is a further part of the page, below the kernels. Its Body goes in as it is, so it must
// come from html/template. It may bring its own <style> and <script>, but can load nothing.
// It can use the page's classes (cards, card, bars, tiles, note) and colours (--ink, --muted, --line, --a, --b, --bad).
type Section struct {
	Title string
	Body  template.HTML
}

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// table gives each distinct string a number, since a library repeats its names for every architecture.
type table struct {
	numbers map[string]int
	strings []string
}

func (t *table) number(text string) int {
	number, ok := t.numbers[text]
	if !ok {
		number = len(t.strings)
		t.numbers[text], t.strings = number, append(t.strings, text)
	}
	return number
}

// Write writes the page. A report with no kernels gives a page of only the sections.
func Write(w io.Writer, title string, r *report.Report, sections ...Section) error {
	page, err := template.New("page").Parse(layout)
	if err != nil {
		return err
	}
	texts, names := &table{numbers: map[string]int{}}, report.DisplayNames(r.Kernels)
	rows := make([][]any, len(r.Kernels))
	for i, k := range r.Kernels {
		// The order is that of FIELDS in page.js.
		rows[i] = []any{
			texts.number(names[k.Name]), texts.number(k.Name), texts.number(k.Template()), texts.number(k.Arch.String()),
			texts.number(k.File), texts.number(k.OccupancyLimit),
			k.Registers, k.Stack, k.SpillStores, k.SpillLoads, k.Smem, k.Constant, k.Local, k.CodeBytes, k.Occupancy, k.BlockSize,
		}
	}
	return page.Execute(w, map[string]any{
		"Title": title, "Style": template.CSS(style), "Script": template.JS(script),
		"HasKernels": len(rows) > 0, "Notes": r.Notes(), "Sections": sections,
		"Data": map[string]any{"strings": texts.strings, "rows": rows, "images": r.Images},
	})
}
