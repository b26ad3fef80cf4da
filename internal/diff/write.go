package diff

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/report"
)

func (d *Diff) summary() string {
	var parts []string
	for verdict, count := range d.Counts {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, Verdict(verdict)))
		}
	}
	if len(d.Changes) == 0 {
		return fmt.Sprintf("No kernel's figures differ (%d compared).", d.Counts[Same])
	}
	return "Kernels: " + strings.Join(parts, ", ") + "."
}

func (d *Diff) codeLines() []string {
	var lines []string
	for _, arch := range slices.SortedFunc(maps.Keys(d.Code), fatbin.Arch.Compare) {
		before, after := d.Code[arch][0], d.Code[arch][1]
		if before == after {
			continue
		}
		line := fmt.Sprintf("Code for %s: %s → %s", arch, report.Bytes(before), report.Bytes(after))
		if before > 0 {
			line += fmt.Sprintf(" (%+.1f%%)", 100*float64(after-before)/float64(before))
		}
		lines = append(lines, line)
	}
	return lines
}

// figure is "32 → 40" for a metric that moved, else its one value.
func (c Change) figure(metric *report.Metric) string {
	text := func(k *report.Kernel) string {
		if metric == report.Occupancy && k.Occupancy != nil {
			return metric.Text(k) + metric.Unit
		}
		return metric.Text(k)
	}
	if slices.Contains(c.Metrics, metric) {
		return text(c.Old) + " → " + text(c.New)
	}
	return text(c.Kernel())
}

func (d *Diff) names() map[string]string {
	kernels := make([]*report.Kernel, len(d.Changes))
	for i, change := range d.Changes {
		kernels[i] = change.Kernel()
	}
	return report.DisplayNames(kernels)
}

// WriteText writes each change as a line for the kernel and a line for its figures.
func (d *Diff) WriteText(w io.Writer) error {
	out, names := bufio.NewWriter(w), d.names()
	for _, change := range d.Changes {
		metrics := change.Metrics
		if metrics == nil {
			metrics = []*report.Metric{report.Registers, report.Spills, report.Code}
		}
		var figures []string
		for _, metric := range metrics {
			figures = append(figures, metric.Noun+" "+change.figure(metric))
		}
		fmt.Fprintf(out, "%-8s %s  %s\n%8s %s\n", change.Verdict, names[change.Kernel().Name], change.Kernel().Arch, "", strings.Join(figures, ", "))
	}
	if len(d.Changes) > 0 {
		fmt.Fprintln(out)
	}
	fmt.Fprintln(out, strings.Join(append([]string{d.summary()}, d.codeLines()...), "\n"))
	return out.Flush()
}

// GitHub refuses a comment of more than 65,536 characters.
const (
	maxMarkdown     = 60000
	maxMarkdownName = 160
)

// WriteMarkdown writes a comment for a pull request. Rows that would make it too long are counted instead.
func (d *Diff) WriteMarkdown(w io.Writer) error {
	var out strings.Builder
	fmt.Fprintf(&out, "### CUDA kernel resources\n\n%s\n", d.summary())
	if lines := d.codeLines(); lines != nil {
		fmt.Fprintf(&out, "\n- %s\n", strings.Join(lines, "\n- "))
	}
	columns := slices.DeleteFunc(slices.Clone(report.Metrics), func(metric *report.Metric) bool {
		always := metric == report.Registers || metric == report.Spills || metric == report.Code
		return !always && !slices.ContainsFunc(d.Changes, func(c Change) bool { return slices.Contains(c.Metrics, metric) })
	})
	if len(d.Changes) > 0 {
		out.WriteString("\n| | kernel | arch |")
		for _, metric := range columns {
			out.WriteString(" " + metric.Noun + " |")
		}
		out.WriteString("\n|---|---|---|" + strings.Repeat("--:|", len(columns)) + "\n")
	}
	names := d.names()
	for i, change := range d.Changes {
		if out.Len() > maxMarkdown {
			fmt.Fprintf(&out, "\n%d more rows do not fit in a comment.\n", len(d.Changes)-i)
			break
		}
		fmt.Fprintf(&out, "| %s | %s | %s |", change.Verdict, codeSpan(names[change.Kernel().Name]), change.Kernel().Arch)
		for _, metric := range columns {
			if slices.Contains(change.Metrics, metric) {
				out.WriteString(" **" + change.figure(metric) + "** |")
			} else {
				out.WriteString(" " + change.figure(metric) + " |")
			}
		}
		out.WriteString("\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

var spanEscaper = strings.NewReplacer("`", "'", `\`, "/", "|", `\|`)

// codeSpan keeps a name from being read as markup, a mention or the end of a cell.
func codeSpan(name string) string {
	return "`" + spanEscaper.Replace(report.Elide(name, maxMarkdownName)) + "`"
}

// WriteJSON writes each change with both of its kernels.
func (d *Diff) WriteJSON(w io.Writer) error {
	type row struct {
		Verdict string         `json:"verdict"`
		Figures []string       `json:"figures"`
		Old     *report.Kernel `json:"old"`
		New     *report.Kernel `json:"new"`
	}
	rows := []row{}
	for _, change := range d.Changes {
		figures := []string{}
		for _, metric := range change.Metrics {
			figures = append(figures, metric.Key)
		}
		rows = append(rows, row{change.Verdict.String(), figures, change.Old, change.New})
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `{"version": %d, "unchanged": %d`, report.FormatVersion, d.Counts[Same])
	err := report.WriteList(out, "changes", rows)
	fmt.Fprintln(out, "}")
	return errors.Join(err, out.Flush())
}
