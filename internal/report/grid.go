package report

import (
	"bufio"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// Grid is a table whose first column is a name that may be too long for any terminal.
type Grid struct {
	// Rows start with the headings. Their cells must be Printable.
	Rows [][]string
	// TextColumns is how many columns at the end are text, which is aligned left.
	TextColumns int
}

const (
	columnGap    = 2
	minNameWidth = 40
	// Names in a table with no limit of width may overflow their column, rather than widen every row.
	maxNamePadding = 100
)

// TerminalWidth is COLUMNS, else the width of the terminal at the standard output, else 0 for no limit.
func TerminalWidth() int {
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		return columns
	}
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	return max(width, 0)
}

// Write fits the grid in width columns, or cuts nothing if width is 0. Long names lose their
// middle. Where that would leave too little of them, each gets a line above its figures.
func (g Grid) Write(w io.Writer, width int) error {
	widths := make([]int, len(g.Rows[0]))
	for _, row := range g.Rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	firstText, gap := len(widths)-g.TextColumns, columnGap
	figures := func() (total int) {
		for _, cell := range widths[1:] {
			total += gap + cell
		}
		return total
	}
	stacked := width > 0 && width-figures() < min(widths[0], minNameWidth)
	switch {
	case stacked:
		widths[0] = 0
		if figures() > width {
			gap = 1
		}
		for len(widths) > 2 && figures() > width {
			last := len(widths) - 1
			if room := widths[last] - (figures() - width); last >= firstText && room >= 8 {
				widths[last] = room
			} else {
				widths = widths[:last]
			}
		}
	case width > 0:
		widths[0] = min(widths[0], width-figures())
	default:
		widths[0] = min(widths[0], maxNamePadding)
	}

	out := bufio.NewWriterSize(w, outputBuffer)
	spaces := strings.Repeat(" ", slices.Max(widths)*2+columnGap)
	for index, row := range g.Rows {
		if stacked && index > 0 && (index == 1 || row[0] != g.Rows[index-1][0]) {
			_, _ = out.WriteString(Elide(row[0], width) + "\n")
		}
		owed := 0 // padding is written only when a cell follows it
		for i, column := range widths {
			cell := row[i]
			if width > 0 {
				cell = Elide(cell, column)
			}
			padding := max(column-utf8.RuneCountInString(cell), 0)
			if i > 0 && i < firstText {
				owed, padding = owed+padding, 0
			}
			if cell != "" {
				for ; owed > 0; owed -= min(owed, len(spaces)) {
					_, _ = out.WriteString(spaces[:min(owed, len(spaces))])
				}
				_, _ = out.WriteString(cell)
			}
			owed += padding + gap
		}
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

// Elide cuts text to width. It keeps both ends of text, since instances of a template often differ only in their last arguments.
func Elide(text string, width int) string {
	if len(text) <= width || utf8.RuneCountInString(text) <= width {
		return text
	}
	if width < 1 {
		return ""
	}
	runes, tail := []rune(text), (width-1)/3
	return string(runes[:width-1-tail]) + "…" + string(runes[len(runes)-tail:])
}
