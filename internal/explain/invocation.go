package explain

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/plan"
)

// Invocation is one nvcc command, which may come from another machine.
type Invocation struct {
	Program string
	Words   []string
	// Dir is where it ran, if that is known. Origin is its place in a log.
	Dir, Origin string
	Windows     bool
	// Local says that the user gave it as a command for this directory and environment.
	// Any other is only text: no program that it names is ever run.
	Local bool
	// CutShort says that its line ended within quotes.
	CutShort bool
}

// FromWords finds nvcc among a command's words, after any launcher.
func FromWords(words []string) (Invocation, bool) {
	at := slices.IndexFunc(words, func(word string) bool {
		return strings.TrimSuffix(strings.ToLower(baseName(word)), ".exe") == "nvcc"
	})
	if at < 0 {
		return Invocation{}, false
	}
	return Invocation{Program: words[at], Words: words[at+1:], Windows: isWindowsProgram(words[at])}, true
}

// Mentions reports whether the name of a source or of the output ends in the given path.
func (in Invocation) Mentions(name string) bool {
	name = "/" + path.Clean(slashed(name))
	// Most commands of a long log are ruled out without being parsed.
	if base := path.Base(name); !in.Windows && !slices.ContainsFunc(in.Words, func(word string) bool { return strings.Contains(word, base) }) {
		return false
	}
	command := cmdline.ParseText(in.Words)
	return slices.ContainsFunc(append(command.Inputs(), command.Value("output-file")), func(file string) bool {
		file = "/" + path.Clean(slashed(within(in.Dir, file)))
		return strings.HasSuffix(file, name) || in.Windows && strings.HasSuffix(strings.ToLower(file), strings.ToLower(name))
	})
}

func (in Invocation) parse() *cmdline.Command {
	if in.Local {
		return cmdline.Parse(in.Words)
	}
	if command := cmdline.ParseIn(in.Dir, in.Words); command.Problem == nil {
		return command
	}
	return cmdline.ParseText(in.Words)
}

var releaseInPath = regexp.MustCompile(`(?i)cuda[-_/\\]?v?(\d{1,2})\.(\d)[./\\]`)

// release is the toolkit's version as the compiler's path tells it, or zero.
func (in Invocation) release() (release plan.Release) {
	if match := releaseInPath.FindStringSubmatch(in.Program); match != nil {
		release[0], _ = strconv.Atoi(match[1])
		release[1], _ = strconv.Atoi(match[2])
	}
	return release
}

// The paths of a log are those of its own system, so path/filepath cannot read them.

func slashed(name string) string { return strings.ReplaceAll(name, `\`, "/") }

func baseName(name string) string { return name[strings.LastIndexAny(name, `/\`)+1:] }

func extension(name string) string { return path.Ext(baseName(name)) }

func isWindowsRoot(name string) bool {
	return len(name) > 2 && name[1] == ':' && (name[2] == '\\' || name[2] == '/') || strings.HasPrefix(name, `\\`)
}

func isWindowsProgram(name string) bool {
	return strings.EqualFold(extension(name), ".exe") || strings.Contains(name, `\`) || isWindowsRoot(name)
}

// within resolves name against dir. Either may be empty, for unknown.
func within(dir, name string) string {
	switch {
	case name == "" || name == ".":
		return dir
	case dir == "" || isWindowsRoot(name) || strings.ContainsAny(name[:1], `/\~$%`):
		return name
	case strings.Contains(dir, `\`):
		return strings.TrimSuffix(dir, `\`) + `\` + name
	}
	return path.Join(dir, name)
}
