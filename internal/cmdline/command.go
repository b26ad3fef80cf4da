package cmdline

import (
	"path/filepath"
	"slices"
	"strings"
)

// Has reports whether any of the options, by long name, is given.
func (c *Command) Has(longs ...string) bool {
	return slices.ContainsFunc(c.Args, func(a Arg) bool { return a.Is(longs...) })
}

// Value returns an option's last value, which is the one that nvcc uses.
func (c *Command) Value(long string) string {
	for _, arg := range slices.Backward(c.Args) {
		if arg.Is(long) {
			return arg.Value
		}
	}
	return ""
}

// Inputs returns the input files, in order.
func (c *Command) Inputs() []string {
	var inputs []string
	for _, arg := range c.Args {
		if arg.IsInput() {
			inputs = append(inputs, arg.Value)
		}
	}
	return inputs
}

// phases are the options that stop nvcc before any linking, and the extensions of what each writes.
// Of several in one command, nvcc obeys the one that comes first here.
var phases = []struct{ option, extension string }{
	{"generate-dependencies", ""}, {"generate-nonsystem-dependencies", ""}, {"preprocess", ""},
	{"optix-ir", ".optixir"}, {"ptx", ".ptx"}, {"ltoir", ".ltoir"}, {"cubin", ".cubin"}, {"fatbin", ".fatbin"},
	{"cuda", ".cpp.ii"}, {"compile", ".o"}, {"device-c", ".o"}, {"device-w", ".o"},
}

func (c *Command) earlyPhase() (option, extension string) {
	for _, phase := range phases {
		if c.Has(phase.option) {
			return phase.option, phase.extension
		}
	}
	return "", ""
}

// Phase returns the long name of the option that says where nvcc stops; by default "link".
func (c *Command) Phase() string {
	early, _ := c.earlyPhase()
	linkedForm := early == "cubin" || early == "fatbin" || early == "ptx" && c.Has("dlink-time-opt", "lto")
	if early != "" && (!linkedForm || !c.Has("device-link")) {
		return early
	}
	for _, long := range []string{"device-link", "lib", "run"} {
		if c.Has(long) {
			return long
		}
	}
	return "link"
}

// Links reports whether the command combines its inputs into one output.
func (c *Command) Links() bool {
	return slices.Contains([]string{"device-link", "lib", "run", "link"}, c.Phase())
}

// Relocatable reports whether the device code is to be linked later.
func (c *Command) Relocatable() bool {
	return c.Has("device-c", "extensible-whole-program", "dlink-time-opt", "lto") || c.Value("relocatable-device-code") == "true"
}

// Keeps reports whether intermediate files are kept.
func (c *Command) Keeps() bool { return c.Has("keep", "save-temps") }

// Stem is a file's name without its directory and extension.
func Stem(path string) string {
	return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
}

// InOutputDirectory puts a default name where --output-directory says.
func (c *Command) InOutputDirectory(name string) string {
	if dir := c.Value("output-directory"); dir != "" {
		return dir + "/" + name
	}
	return name
}

// Outputs returns the main files that the command writes on Linux: one for each
// input, or one in all if it links. It returns none for standard output.
func (c *Command) Outputs() []string {
	if output := c.Value("output-file"); output != "" {
		return []string{output}
	}
	phase := c.Phase()
	_, extension := c.earlyPhase()
	switch {
	case phase == "device-link" && extension == "":
		return []string{c.InOutputDirectory("a_dlink.o")}
	case phase == "device-link" && extension == ".ptx":
		return []string{c.InOutputDirectory("a_dlink.lto.ptx")}
	case phase == "device-link":
		return []string{c.InOutputDirectory("a_dlink" + extension)}
	case phase == "lib":
		return []string{c.InOutputDirectory("a.a")}
	case c.Links():
		return []string{c.InOutputDirectory("a.out")}
	case extension == "":
		return nil
	}
	var outputs []string
	for _, input := range c.Inputs() {
		name := Stem(input)
		if phase == "cuda" {
			name = filepath.Base(input)
		}
		outputs = append(outputs, c.InOutputDirectory(name+extension))
	}
	return outputs
}

// DependencyFiles returns the dependency file written beside each of Outputs, or none.
func (c *Command) DependencyFiles() []string {
	if !c.Has("generate-dependencies-with-compile", "generate-nonsystem-dependencies-with-compile") {
		return nil
	}
	if named := c.Value("dependency-output"); named != "" {
		return []string{named}
	}
	var files []string
	for _, output := range c.Outputs() {
		files = append(files, strings.TrimSuffix(output, filepath.Ext(output))+".d")
	}
	return files
}

// KeepDir is where --keep leaves files, with a final slash unless it is the current directory.
func (c *Command) KeepDir() string {
	if dir := c.Value("keep-dir"); dir != "" {
		return dir + "/"
	}
	return ""
}

// ReadsStdin reports whether nvcc, or the program that it runs, may read standard input.
func (c *Command) ReadsStdin() bool { return c.Has("run") || slices.Contains(c.Inputs(), "-") }

// Respell returns the words and the environment of the same command with each argument as spell
// gives it. What only nvcc can read stays in its options file or variable.
func (c *Command) Respell(env []string, spell func(Arg) []string) (words, respelledEnv []string) {
	var passed []string
	for _, arg := range c.Args {
		if arg.Within == "" {
			words = append(words, spell(arg)...)
		} else if !slices.Contains(passed, arg.Within) {
			if passed = append(passed, arg.Within); arg.Within[0] != '$' {
				words = append(words, "--options-file", arg.Within)
			}
		}
	}
	return words, slices.DeleteFunc(slices.Clone(env), func(assignment string) bool {
		name, _, _ := strings.Cut(assignment, "=")
		return (name == PrependVariable || name == AppendVariable) && !slices.Contains(passed, "$"+name)
	})
}
