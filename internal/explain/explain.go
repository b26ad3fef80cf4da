// Package explain says in plain words what an nvcc command does. It works from the command's
// text alone; a toolkit, where there is one, adds the stages and has the last word.
package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/plan"
)

// Explanation is all that is known of one command.
type Explanation struct {
	Origin string `json:"origin,omitempty"`
	Dir    string `json:"directory,omitempty"`
	// Summary completes the sentence "It …".
	Summary  string    `json:"summary"`
	Inputs   []string  `json:"inputs"`
	Outputs  []Output  `json:"outputs"`
	Targets  Targets   `json:"targets"`
	Findings []Finding `json:"findings"`
	Recipes  []Recipe  `json:"recipes,omitempty"`
	Graph    *Graph    `json:"graph,omitempty"`

	invocation Invocation
	command    *cmdline.Command
	release    plan.Release
	phase      string
	// These are looked up once, since a link may have thousands of inputs.
	links                            bool
	query, forcedLanguage, outputDir string
}

// Explain reads a command. The graph is from Toolkit.Plan, or nil.
func Explain(in Invocation, graph *Graph) *Explanation {
	e := examine(in, graph)
	e.findRecipes()
	return e
}

// examine finds all that an overview shows.
func examine(in Invocation, graph *Graph) *Explanation {
	e := &Explanation{
		Origin: in.Origin, Dir: in.Dir, Graph: graph, Inputs: []string{}, Outputs: []Output{}, Findings: []Finding{},
		invocation: in, command: in.parse(), release: in.release(),
	}
	e.phase, e.links, e.query = e.command.Phase(), e.command.Links(), queryOf(e.command)
	e.forcedLanguage, e.outputDir = e.command.Value("x"), e.command.Value("output-directory")
	if graph != nil && in.Local && graph.release[0] != 0 {
		e.release = graph.release
	}
	for i, arg := range e.command.Args {
		if arg.IsInput() && !e.isUnreadable(i) {
			e.Inputs = append(e.Inputs, arg.Value)
		}
	}
	e.findTargets()
	e.findOutputs()
	e.findRefusals()
	e.findConflicts()
	e.findIdleFlags()
	e.findNotes()
	return e
}

// isUnreadable tells a file from a word that only stands where one would: a variable
// that the log left unexpanded, an option of cl.exe, or the value of an unknown option.
func (e *Explanation) isUnreadable(index int) bool {
	args := e.command.Args
	word := args[index].Value
	if languages[strings.ToLower(extension(word))] != "" {
		return false
	}
	afterUnknown := index > 0 && args[index-1].Option == nil && !args[index-1].IsInput()
	return afterUnknown || !e.invocation.Local && strings.ContainsAny(word[:1], "$%`@") || e.invocation.Windows && word[0] == '/' && extension(word) == ""
}

// The languages of inputs.
const (
	cuda     = "CUDA"
	hostCode = "host code"
	ptx      = "PTX"
	cubin    = "a cubin"
	object   = "an object or library"
)

var languages = map[string]string{
	".cu": cuda, ".cup": cuda, ".ptx": ptx, ".cubin": cubin, ".fatbin": cubin, ".ltoir": cubin,
	".c": hostCode, ".cc": hostCode, ".cpp": hostCode, ".cxx": hostCode, ".i": hostCode, ".ii": hostCode, ".s": hostCode,
	".o": object, ".obj": object, ".a": object, ".lib": object, ".so": object, ".res": object,
}

// language is empty for a file that nvcc cannot take.
func (e *Explanation) language(input string) string {
	switch e.forcedLanguage {
	case "cu":
		return cuda
	case "c", "c++":
		return hostCode
	}
	if e.invocation.Windows {
		input = strings.ToLower(input)
	}
	return languages[extension(input)]
}

func (e *Explanation) hasInput(wanted ...string) bool {
	return slices.ContainsFunc(e.Inputs, func(input string) bool { return slices.Contains(wanted, e.language(input)) })
}

func (e *Explanation) stopsAt(phases ...string) bool { return slices.Contains(phases, e.phase) }

var (
	textPhases   = []string{"preprocess", "generate-dependencies", "generate-nonsystem-dependencies"}
	objectPhases = []string{"compile", "device-c", "device-w"}
	// frontPhases end before ptxas.
	frontPhases = []string{"ptx", "optix-ir", "ltoir"}
)

func (e *Explanation) linksProgram() bool { return e.stopsAt("link", "run") }

func (e *Explanation) linksDevice() bool { return e.linksProgram() || e.stopsAt("device-link") }

func (e *Explanation) optimizesAtLink() bool { return e.command.Has("dlink-time-opt", "lto") }

// spelled returns an argument as the user wrote it, quoted where it would not read as one.
func spelled(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t") {
			quoted[i] = `"` + word + `"`
		}
	}
	return strings.Join(quoted, " ")
}

// flag returns the last use of any of the options as it was written, or empty.
func (e *Explanation) flag(longs ...string) string {
	for _, arg := range slices.Backward(e.command.Args) {
		if arg.Is(longs...) {
			return spelled(arg.Words...)
		}
	}
	return ""
}

// list joins items as prose does, and counts those past the limit.
func list(items []string, limit int) string {
	if len(items) > limit+1 {
		items = append(items[:limit:limit], fmt.Sprintf("%d more", len(items)-limit))
	}
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// distinct drops repeats and keeps the order.
func distinct(items []string) []string {
	seen := make(map[string]bool, len(items))
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}
