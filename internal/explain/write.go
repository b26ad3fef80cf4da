package explain

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/kernkiln/kernkiln/internal/report"
)

// printer aligns cells, and keeps a log's control characters from the terminal.
type printer struct {
	buffer *bufio.Writer
	table  *tabwriter.Writer
}

func newPrinter(w io.Writer) printer {
	buffer := bufio.NewWriter(w)
	return printer{buffer, tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)}
}

func (p printer) row(cells ...string) {
	for len(cells) > 1 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	for i, cell := range cells {
		cells[i] = report.Printable(cell)
	}
	fmt.Fprintln(p.table, strings.Join(cells, "\t"))
}

func (p printer) item(cells ...string) { p.row(append([]string{""}, cells...)...) }

func (p printer) heading(text string) {
	p.row()
	p.row(text)
}

func (p printer) close() error { return cmp.Or(p.table.Flush(), p.buffer.Flush()) }

var kindHeadings = map[Kind]string{Refused: "Why nvcc refuses it", Conflict: "Conflicts", NoEffect: "Flags that do nothing", Note: "Notes"}

func (e *Explanation) write(p printer) {
	sentence := "This command " + e.Summary + "."
	if e.has(Refused) {
		sentence = "nvcc refuses this command. As it stands, it asks for " + e.product() + "."
	}
	p.row(sentence)
	p.row()
	e.writeFacts(p)
	for _, kind := range kinds {
		if e.has(kind) {
			p.heading(kindHeadings[kind])
		}
		for _, finding := range e.Findings {
			if finding.Kind == kind {
				p.item(finding.Text)
			}
		}
	}
	e.writeRecipes(p)
	e.writeGraph(p)
}

func (e *Explanation) writeFacts(p printer) {
	labelled := func(label string, lines ...string) {
		for _, line := range lines {
			p.row(label, line)
			label = ""
		}
	}
	var inputs, code, outputs []string
	for _, input := range e.Inputs[:min(len(e.Inputs), maxListed)] {
		inputs = append(inputs, input+" ("+cmp.Or(e.language(input), "of no known kind")+")")
	}
	if more := len(e.Inputs) - maxListed; more > 0 {
		inputs = append(inputs, fmt.Sprintf("and %d more", more))
	}
	t := e.Targets
	for _, arch := range t.Machine {
		code = append(code, "machine code for "+described(arch))
	}
	for _, arch := range t.PTX {
		takers := map[string]string{"": " and every newer GPU", "a": " only", "f": " and the rest of its family"}[arch.Suffix]
		if e.phase == "optix-ir" {
			code = append(code, "OptiX IR for "+nameOf("compute", arch))
		} else {
			code = append(code, "PTX for "+nameOf("compute", arch)+", which the driver can compile for "+described(arch)+takers)
		}
	}
	for _, arch := range t.LTO {
		code = append(code, "LTO IR for "+described(arch)+", which the device link compiles")
	}
	if t.Open != "" {
		code = append(code, t.Open)
	}
	if t.Default {
		code = append(code, "That is nvcc's default; -arch chooses another.")
	}
	for _, output := range e.Outputs {
		outputs = append(outputs, within(e.Dir, output.Path)+" ("+output.Kind+")")
	}
	if e.command.Keeps() {
		outputs = append(outputs, "every intermediate file, in "+e.keepPlace())
	} else if len(e.Recipes) == 2 {
		outputs = append(outputs, "no .ptx or .cubin file: those are temporary, and deleted")
	}
	labelled("Reads", inputs...)
	labelled("GPU code", code...)
	if !e.has(Refused) {
		labelled("Leaves", outputs...)
	}
	if e.release[0] != 0 {
		labelled("Toolkit", "CUDA "+e.release.String())
	}
}

// maxListed is how many inputs are named, of a link that may have thousands.
const maxListed = 10

func (e *Explanation) writeRecipes(p printer) {
	if len(e.Recipes) == 0 || e.has(Refused) {
		return
	}
	p.heading("To get")
	for _, recipe := range e.Recipes {
		p.item("a "+recipe.Gives, recipe.String())
	}
	if len(e.Recipes) < 2 || e.stopsAt(frontPhases...) {
		return
	}
	if !e.command.Keeps() && e.command.Has("keep-dir") {
		p.item("both", "add --keep, which leaves them in "+e.keepPlace()+"; nvcc does not make that directory")
	} else if !e.command.Keeps() {
		p.item("both", "add --keep, which leaves them in "+e.keepPlace())
	}
	if len(e.Outputs) > 0 && e.phase != "cuda" {
		p.item("what is built already", "run kernkiln extract "+spelled(e.Outputs[0].Path)+" --to DIR")
	}
}

func (e *Explanation) writeGraph(p printer) {
	g := e.Graph
	if g == nil {
		return
	}
	if g.Refusal != "" && e.invocation.Local {
		if !slices.ContainsFunc(e.Findings, func(f Finding) bool { return strings.HasPrefix(f.Text, strings.TrimSuffix(g.Refusal, ".")) }) {
			p.heading(g.Compiler + " says")
			p.item(g.Refusal)
		}
		return
	}
	if e.invocation.Local {
		p.heading("Stages, from " + g.Compiler)
	} else {
		p.heading("Stages, as " + g.Compiler + " plans the same phase and GPUs")
	}
	if g.Refusal != "" {
		p.item("None: " + g.Refusal)
	} else if g.Fallback != "" {
		p.item(fmt.Sprintf("kernkiln hands this command to plain nvcc, with no cache (%s: %s).", g.Fallback, g.Detail))
	}
	for i, stage := range g.Stages {
		var after []string
		for _, index := range stage.After {
			after = append(after, strconv.Itoa(index+1))
		}
		waits, label := "at once", strings.TrimSpace(stage.Kind+" "+stage.Arch)
		if len(after) > 0 {
			waits = "after " + strings.Join(after, ", ")
		}
		if len(e.Inputs) > 1 && stage.Source != "" {
			label += " of " + baseName(stage.Source)
		}
		p.item(strconv.Itoa(i+1), label, waits, strings.Join(stage.Writes, " "))
	}
	for _, warning := range g.Warnings {
		p.item(warning)
	}
}
