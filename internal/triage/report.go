package triage

import (
	"cmp"
	"embed"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"text/template"

	"github.com/docker/go-units"

	"github.com/kernkiln/kernkiln/internal/cmdline"
)

//go:embed templates
var templateFiles embed.FS

// templates are parsed on first use, so that no other command pays for them.
var templates = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{"quote": cmdline.JoinShell, "code": code, "fenced": fenced}
	return template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*"))
})

func render(name string, b *bundle) string {
	var out strings.Builder
	if err := templates().ExecuteTemplate(&out, name+".tmpl", b); err != nil {
		panic(err) // the templates and their data are both ours
	}
	return out.String()
}

// bundle is what the script and the report are made from.
type bundle struct {
	*Result
	Headline, Platform, Log string
	// Source is compiled as CompiledName, in a directory that ends in DirName and is DirLength long. PublicName is never the user's.
	Source, PublicName, CompiledName, DirName string
	DirLength                                 int
	// Program and Arguments are shell text. The arguments lack the source, the host compiler and the output.
	Program, Arguments string
	Host, Output       string
	Verbose            bool
	// The failure shows if the last command that nvcc printed matches StageLine, and the output matches Pattern.
	StageLine, Pattern string
	Seconds, Kibibytes int64
}

func (s *session) bundle() (*bundle, error) {
	c := s.best
	if c.copy == nil && c.source() >= 0 {
		copies, err := copiesOf(c)
		if err != nil {
			return nil, err
		}
		c = copies[0]
	}
	b := &bundle{
		Result: &s.result, Headline: s.headline(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Log: strings.Join(s.shown.log, "\n"),
		Program: map[driver]string{nvcc: "nvcc", nvcxx: "nvc++", nvrtc: "kernkiln"}[c.driver], Verbose: c.driver == nvcc,
		Host: anchor(c.flags.hostCompiler()), Output: "out" + filepath.Ext(c.output),
		StageLine: s.baseline.stageLine, Pattern: s.baseline.pattern,
		Seconds: int64(math.Ceil((s.lab.timeout + s.shown.lead).Seconds())), Kibibytes: s.memoryCap() >> 10,
	}
	switch s.baseline.symptom {
	case Memory:
		b.Pattern = memoryPattern
	case Crash:
		b.Pattern = signalPattern
	}
	words := c.withFlags(c.flags.anchored().withoutOptions(hostOption)).words()
	for i, input := range c.inputs {
		if i != c.source() {
			words = append(words, anchor(input))
		}
	}
	b.Arguments = cmdline.JoinShell(words...)
	if c.copy != nil {
		b.Source, b.CompiledName, b.DirName, b.DirLength = cmp.Or(c.copy.text, noCode), c.copy.name, c.copy.dirName, c.copy.dirLength
		if b.PublicName = reducedName; strings.HasPrefix(c.copy.name, "reduced.") {
			b.PublicName = c.copy.name
		}
	}
	return b, nil
}

func (s *session) headline() string {
	o := s.baseline
	stage := o.stage
	if o.arch != "" {
		stage += " for " + o.arch
	}
	switch {
	case o.symptom == Hang:
		return fmt.Sprintf("%s hangs: it has not finished after %s", stage, s.lab.timeout)
	case o.symptom == Memory:
		return fmt.Sprintf("%s runs out of memory: it wants more than %s", stage, units.BytesSize(float64(s.memoryCap())))
	case o.symptom == Crash && o.signal != 0:
		return fmt.Sprintf("%s crashes with signal %d (%s)", stage, o.signal, syscall.Signal(o.signal))
	case o.symptom == Crash:
		return stage + " crashes"
	case o.symptom == InternalError:
		return stage + " stops with an internal error"
	}
	return stage + " stops with an error"
}

// findings are the rows of the report's table and of the summary. mark sets off the user's own text.
func (b *bundle) findings(mark func(string) string) (rows [][2]string) {
	add := func(name, value string) {
		if value != "" {
			rows = append(rows, [2]string{name, value})
		}
	}
	variations := func(list []Variation) string {
		var parts []string
		for _, v := range list {
			parts = append(parts, v.Name+" "+v.Result)
		}
		return strings.Join(parts, ", ")
	}
	add("Message", mark(b.Message))
	add("Compiler", mark(b.Compiler)+" on "+b.Platform)
	if b.HostCompilerMatters {
		add("Host compiler", strings.TrimSpace(mark(b.HostCompiler)+" (nvcc's default one passes)"))
	} else {
		add("Host compiler", mark(b.HostCompiler))
	}
	if b.FlagsMinimal {
		add("Flags that matter", cmp.Or(mark(strings.Join(b.Flags, " ")), "none"))
	}
	if b.Path != nil {
		add("Path", b.Path.String())
	} else if b.Reduced != nil {
		add("Path", "does not matter")
	}
	add("Architectures", variations(b.Architectures))
	add("Other toolkits", variations(b.Toolkits))
	add("Verified workaround", cmp.Or(mark(b.Workaround), "none found"))
	if r := b.Reduced; r != nil {
		size := fmt.Sprintf("%d bytes, from %d", r.Bytes, r.From)
		if !r.Confirmed {
			size += "; not confirmed by a run of the whole command"
		}
		if !r.SelfContained {
			size += "; it needs other files"
		}
		add("Reduced source", size)
	}
	for _, note := range b.Notes {
		add("Note", note)
	}
	if !b.Complete {
		add("Note", "Triage was stopped early, and this is the best that it had found.")
	}
	return rows
}

// Rows are the findings as cells of a Markdown table.
func (b *bundle) Rows() [][2]string {
	return b.findings(func(text string) string { return strings.ReplaceAll(code(text), "|", `\|`) })
}

func (s *session) summary(b *bundle) string {
	var out strings.Builder
	fmt.Fprintln(&out, b.Headline)
	for _, row := range append(b.findings(strings.TrimSpace), [2]string{"Report", filepath.Join(s.Out, "REPORT.md")}) {
		fmt.Fprintf(&out, "  %-21s%s\n", row[0], row[1])
	}
	return out.String()
}
