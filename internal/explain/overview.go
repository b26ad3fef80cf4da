package explain

import (
	"cmp"
	"fmt"
	"slices"
)

// overview gives each command a line, and each finding one however many commands share it.
type overview struct {
	lines []string
	// tallies are in the order of their first use, and byText indexes them.
	tallies []*tally
	byText  map[string]*tally
}

type tally struct {
	Finding
	count int
	first string
}

func (o *overview) add(e *Explanation) {
	line := cmp.Or(list(e.Inputs, 2), "no input") + ": " + e.Summary
	if e.hasDeviceCode() {
		line += " (" + e.Targets.String() + ")"
	}
	o.lines = append(o.lines, line)
	for _, finding := range e.Findings {
		t := o.byText[finding.Text]
		if t == nil {
			t = &tally{Finding: finding, first: e.Origin}
			o.byText[finding.Text], o.tallies = t, append(o.tallies, t)
		}
		t.count++
	}
}

func (o *overview) write(p printer) {
	p.row(fmt.Sprintf("There are %d nvcc commands. --file NAME explains one in full, and --all every one.", len(o.lines)))
	p.row()
	for _, line := range o.lines {
		p.row("  " + line)
	}
	for _, kind := range kinds {
		if slices.ContainsFunc(o.tallies, func(t *tally) bool { return t.Kind == kind }) {
			p.heading(kindHeadings[kind])
		}
		for _, t := range o.tallies {
			if t.Kind == kind && t.count == 1 {
				p.item(fmt.Sprintf("%s (%s)", t.Text, t.first))
			} else if t.Kind == kind {
				p.item(fmt.Sprintf("%s (%d commands, first %s)", t.Text, t.count, t.first))
			}
		}
	}
}
