package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// Recipe is an edit of the command that makes it write another kind of file.
type Recipe struct {
	// Gives is the kind's extension, and Paths are the files then written.
	Gives  string   `json:"gives"`
	Paths  []string `json:"paths"`
	Remove []string `json:"remove"`
	Add    []string `json:"add"`

	// words are the arguments after the edit.
	words []string
}

var phaseOptions = slices.Concat(textPhases, frontPhases, []string{"cuda", "cubin", "fatbin", "compile", "device-w", "device-link", "link", "lib", "run"})

func (e *Explanation) findRecipes() {
	if !e.hasInput(cuda) || e.query != "" || e.stopsAt(textPhases...) {
		return
	}
	for _, phase := range []string{"ptx", "cubin"} {
		if e.phase != phase {
			e.Recipes = append(e.Recipes, e.recipe(phase))
		}
	}
}

func (e *Explanation) recipe(phase string) Recipe {
	r := Recipe{Gives: "." + phase, Remove: []string{}, Add: []string{"-" + phase}}
	arch := e.archFor(phase)
	if arch != "" {
		r.Add = append(r.Add, "-arch="+arch)
	}
	var sources []string
	for i, arg := range e.command.Args {
		isSource := arg.IsInput() && !e.isUnreadable(i)
		switch {
		case arg.Is(phaseOptions...), arg.Is("output-file", "dlink-time-opt", "lto"), arch != "" && arg.Is(archOptions...), isSource && e.language(arg.Value) != cuda:
			r.Remove = append(r.Remove, spelled(arg.Words...))
			continue
		case isSource:
			sources = append(sources, arg.Value)
		}
		r.words = append(r.words, arg.Words...)
	}
	for _, source := range sources {
		r.Paths = append(r.Paths, within(e.outputDir, withEnding(baseName(source), r.Gives)))
	}
	if output := e.command.Value("output-file"); len(sources) == 1 && output != "" && output != "-" {
		r.Paths[0] = strings.TrimSuffix(output, baseName(output)) + baseName(r.Paths[0])
		r.Add = append(r.Add, "-o", r.Paths[0])
	}
	r.words = append(r.words, r.Add...)
	return r
}

// archFor picks the newest of the command's architectures, or none if its own options suit the phase.
func (e *Explanation) archFor(phase string) string {
	t, command := e.Targets, e.command
	arch := command.Value("gpu-architecture")
	onlyArch := !command.Has("gpu-code", "generate-code")
	switch {
	case t.Default, onlyArch && (arch == "native" || strings.HasPrefix(arch, "sm_")):
		return ""
	case phase == "ptx" && len(t.virtual) == 1 && len(t.LTO) == 0 && t.Open == "":
		return ""
	case len(t.virtual) == 0:
		return "native"
	}
	return slices.MaxFunc(slices.Concat(t.virtual, t.Machine), fatbin.Arch.Compare).String()
}

func (r Recipe) String() string {
	text := "add " + spelled(r.Add...)
	if len(r.Remove) > 0 {
		text = "replace " + list(shortened(r.Remove), 4) + " with " + spelled(r.Add...)
	}
	if !slices.Contains(r.Add, "-o") {
		text += ", which writes " + list(r.Paths, 3)
	}
	return text
}

// shortened folds the many -gencode options of a library's build into one phrase.
func shortened(removed []string) []string {
	isGencode := func(arg string) bool {
		word, _, _ := strings.Cut(arg, " ")
		name, _, _ := strings.Cut(word, "=")
		return cmp.Or(cmdline.Lookup(name), &cmdline.Option{}).Long == "generate-code"
	}
	rest := slices.DeleteFunc(slices.Clone(removed), isGencode)
	switch len(removed) - len(rest) {
	case 0:
		return rest
	case 1:
		return append(rest, "the -gencode")
	}
	return append(rest, "every -gencode")
}
