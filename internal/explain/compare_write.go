package explain

import (
	"cmp"
	"fmt"
	"io"
	"slices"
)

// WriteText writes the comparison. The folded lists are spelled out if all is set, or if nothing else differs.
func (c *Comparison) WriteText(w io.Writer, all bool) error {
	p := newPrinter(w)
	p.row(c.Summary)
	if len(c.Differences)+len(c.Folded) == 0 {
		p.row("Their options mean the same.")
	}
	topic := ""
	for _, d := range c.Differences {
		if d.Topic != topic {
			topic = d.Topic
			p.heading(topic)
		}
		p.item(d.What, "first:", cmp.Or(d.First, "-"))
		p.item("", "second:", cmp.Or(d.Second, "-"))
	}
	c.writeFindings(p)
	c.writeFolded(p, all || len(c.Differences) == 0)
	for _, recipe := range c.Second.Recipes {
		if recipe.Gives == "."+c.First.phase {
			p.heading("For the second to write a " + recipe.Gives + " too, " + recipe.String() + ".")
		}
	}
	for _, recipe := range c.First.Recipes {
		if recipe.Gives == "."+c.Second.phase {
			p.heading("For the first to write a " + recipe.Gives + " too, " + recipe.String() + ".")
		}
	}
	return p.close()
}

func (c *Comparison) writeFindings(p printer) {
	sides := map[string]int{}
	for i, e := range []*Explanation{c.First, c.Second} {
		for _, finding := range e.Findings {
			sides[finding.Text] |= 1 << i
		}
	}
	for _, kind := range kinds {
		if c.First.has(kind) || c.Second.has(kind) {
			p.heading(kindHeadings[kind])
		}
		for _, finding := range slices.Concat(c.First.Findings, c.Second.Findings) {
			side := sides[finding.Text]
			if finding.Kind != kind || side == 0 {
				continue
			}
			if sides[finding.Text] = 0; kind == NoEffect {
				p.item(finding.Option + " has no effect in " + []string{1: "the first", "the second", "either"}[side] + ": " + finding.why + ".")
			} else {
				p.item([]string{1: "First", "Second", "Both"}[side] + ": " + finding.Text)
			}
		}
	}
}

func (c *Comparison) writeFolded(p printer, unfold bool) {
	if len(c.Folded) > 0 && unfold {
		p.heading("Search paths and defines")
	} else if len(c.Folded) > 0 {
		p.heading("Search paths and defines (--all lists them)")
	}
	for _, f := range c.Folded {
		order := ""
		if f.Reordered {
			order = " in another order"
		}
		p.item(fmt.Sprintf("%s: %d shared%s, %d only in the first, %d only in the second", f.What, f.Shared, order, len(f.OnlyFirst), len(f.OnlySecond)))
		for i, only := range [][]string{f.OnlyFirst, f.OnlySecond} {
			for _, item := range only {
				if unfold {
					p.item([]string{"  first:   ", "  second:  "}[i] + item)
				}
			}
		}
	}
}
