package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// Output is a file that the command leaves.
type Output struct {
	Path string `json:"path"`
	Kind string `json:"kind"`
	// Side says that it is written beside the main output.
	Side bool `json:"side,omitempty"`
}

var products = map[string]string{
	"preprocess": "preprocessed text", "generate-dependencies": "a list of headers", "generate-nonsystem-dependencies": "a list of headers",
	"cuda": "host C++ that embeds the device code", "ptx": "PTX", "optix-ir": "OptiX IR", "ltoir": "LTO IR", "cubin": "a cubin", "fatbin": "a fatbin",
	"compile": "an object", "device-c": "an object", "device-w": "an object", "lib": "a static library", "link": "a program", "run": "a program",
}

func (e *Explanation) product() string {
	switch {
	case e.phase == "device-link":
		for _, form := range []string{"ptx", "cubin", "fatbin"} {
			if e.command.Has(form) {
				return products[form] + " of linked device code"
			}
		}
		return "an object of linked device code"
	case e.linksProgram() && e.command.Has("shared"):
		return "a shared library"
	case e.linksProgram() && e.command.Has("relocatable-link"):
		return "a partly linked object"
	case e.stopsAt(objectPhases...) && e.command.Relocatable() && e.hasInput(cuda, ptx):
		return "an object with relocatable device code"
	}
	return products[e.phase]
}

// uses reports whether the phase does anything with an input.
func (e *Explanation) uses(input string) bool {
	switch language := e.language(input); {
	case e.links, language == cuda, language == "":
		return true
	case language == hostCode:
		return e.stopsAt(textPhases...) || e.stopsAt(objectPhases...)
	case language == ptx && e.stopsAt("cubin"), language != object && e.stopsAt("fatbin"):
		return true
	default:
		return language != object && e.stopsAt(objectPhases...)
	}
}

// queries are the options with which nvcc builds nothing.
var queries = map[string]string{
	"help": "prints nvcc's options", "version": "prints nvcc's version",
	"list-gpu-code": "lists the GPU architectures", "list-gpu-arch": "lists the GPU architectures",
}

func queryOf(command *cmdline.Command) string {
	for _, arg := range command.Args {
		if arg.Option != nil && queries[arg.Option.Long] != "" {
			return queries[arg.Option.Long]
		}
	}
	return ""
}

func (e *Explanation) findOutputs() {
	used := slices.DeleteFunc(slices.Clone(e.Inputs), func(input string) bool { return !e.uses(input) })
	if e.query != "" {
		e.Summary = e.query + " and builds nothing"
		return
	} else if len(used) == 0 && (len(e.Inputs) > 0 || len(e.command.Inputs()) == 0) {
		e.Summary = "has no input to make " + e.product() + " from"
		e.addDependencyFiles()
		return
	}
	paths, product := e.mainPaths(used), e.product()
	e.Summary = "writes " + product + " to " + cmp.Or(list(paths, 3), "the standard output")
	if len(paths) > 1 {
		e.Summary = "writes " + product + " for each source: " + list(paths, 3)
	}
	switch {
	case e.command.Has("dryrun"):
		e.Summary = "only lists its stages; without " + e.flag("dryrun") + " it " + e.Summary
		return
	case e.command.Has("clean-targets"):
		e.Summary = "deletes its outputs; without " + e.flag("clean-targets") + " it " + e.Summary
		return
	case e.phase == "run":
		e.Summary += " and runs it"
	}
	for _, path := range paths {
		e.Outputs = append(e.Outputs, Output{Path: path, Kind: product})
	}
	e.addDependencyFiles()
	for _, option := range []string{"time", "fdevice-time-trace"} {
		if path := e.command.Value(option); path != "" && path != "-" {
			if option != "time" && extension(path) != ".json" {
				path += ".json"
			}
			e.Outputs = append(e.Outputs, Output{path, "the compiler's timings", true})
		}
	}
	if e.command.Keeps() && e.Graph != nil && e.invocation.Local {
		e.Outputs = append(e.Outputs, e.Graph.kept...)
	}
}

var windowsEndings = map[string]string{".o": ".obj", ".out": ".exe", ".a": ".lib"}

func (e *Explanation) mainPaths(used []string) []string {
	if named := e.command.Value("output-file"); named == "-" {
		return nil
	} else if named != "" {
		return []string{named}
	} else if named = e.command.Value("dependency-output"); named != "" && e.stopsAt(textPhases[1:]...) {
		return []string{named}
	}
	options := slices.DeleteFunc(slices.Clone(e.command.Args), func(arg cmdline.Arg) bool {
		return !arg.Is(phaseOptions...) && !arg.Is("device-c", "dlink-time-opt", "lto", "output-directory")
	})
	if e.links {
		used = []string{"all of them"}
	}
	var paths []string
	for _, input := range used {
		alone := cmdline.Command{Args: append(options, cmdline.Arg{Value: slashed(input)})}
		paths = append(paths, alone.Outputs()...)
	}
	for i, path := range paths {
		if ending := extension(path); e.invocation.Windows {
			paths[i] = strings.ReplaceAll(withEnding(path, cmp.Or(windowsEndings[ending], ending)), "/", `\`)
		}
	}
	return paths
}

func (e *Explanation) writesDependencies() bool {
	return e.command.Has("generate-dependencies-with-compile", "generate-nonsystem-dependencies-with-compile")
}

func (e *Explanation) addDependencyFiles() {
	if !e.writesDependencies() || e.stopsAt(textPhases...) {
		return
	}
	var paths []string
	named, output := e.command.Value("dependency-output"), e.command.Value("output-file")
	if named == "" && output != "" {
		named = withEnding(output, ".d")
	}
	for _, input := range e.Inputs {
		if language := e.language(input); language == cuda || language == hostCode {
			paths = append(paths, cmp.Or(named, withEnding(within(e.outputDir, baseName(input)), ".d")))
		}
	}
	for _, path := range distinct(paths) {
		e.Outputs = append(e.Outputs, Output{path, "the headers that it read, for make", true})
	}
}

func withEnding(path, ending string) string {
	return strings.TrimSuffix(path, extension(path)) + ending
}

// keepPlace says where --keep leaves files.
func (e *Explanation) keepPlace() string {
	return cmp.Or(e.command.Value("keep-dir"), "the directory where the command runs")
}
