// Package cmdline reads nvcc's command line: its options, options files and
// variables. It finds sources and outputs; the stages are for nvcc to decide.
package cmdline

import (
	"fmt"
	"slices"
	"strings"
)

// Arg is an option with its value, an unknown option, or an input file.
type Arg struct {
	// Option is nil for an input, and for an option that nvcc may forward.
	Option *Option
	// Value is the option's value or the input's path.
	Value string
	// Words are the argument as it was spelled.
	Words []string
	// Within is the options file or variable that holds the argument, if its
	// quoting is such that nvcc must read it itself. Words are then a close guess.
	Within string
}

// IsInput reports whether the argument names an input file.
func (a Arg) IsInput() bool { return a.Option == nil && a.Value != "" }

// Is reports whether the argument is one of the options with these long names.
func (a Arg) Is(longs ...string) bool {
	return a.Option != nil && slices.Contains(longs, a.Option.Long)
}

// Command is an nvcc command, with its options files and variables in their places.
type Command struct {
	Args []Arg
	// Verbatim has the text of each file or variable that an Arg is Within.
	Verbatim map[string]string
	// Problem is the first thing that could not be read. The rest is still parsed.
	Problem error
}

// The variables whose words nvcc adds to its arguments.
const (
	PrependVariable = "NVCC_PREPEND_FLAGS"
	AppendVariable  = "NVCC_APPEND_FLAGS"
)

// Parse reads nvcc's arguments, as nvcc would in this directory and environment.
func Parse(words []string) *Command {
	p := parser{command: &Command{}, readFiles: true}
	p.variable(PrependVariable)
	p.words(words, "", 0)
	p.variable(AppendVariable)
	return p.command
}

// ParseText reads arguments alone, such as those of a command from another machine.
// It consults no file and no variable.
func ParseText(words []string) *Command {
	p := parser{command: &Command{}}
	p.words(words, "", 0)
	return p.command
}

// ParseIn reads the arguments of a command that ran in dir, with its options files but no variable.
func ParseIn(dir string, words []string) *Command {
	p := parser{command: &Command{}, dir: dir, readFiles: true}
	p.words(words, "", 0)
	return p.command
}

type parser struct {
	command   *Command
	dir       string
	readFiles bool
	bytesRead int
}

func (p *parser) problem(format string, args ...any) {
	if p.command.Problem == nil {
		p.command.Problem = fmt.Errorf(format, args...)
	}
}

func (p *parser) words(words []string, within string, depth int) {
	for len(words) > 0 {
		arg, complete := next(words)
		words, arg.Within = words[len(arg.Words):], within
		if !complete {
			p.problem("%q is not a complete argument", arg.Words[0])
		}
		if arg.Is("options-file") && p.readFiles && complete {
			for _, path := range SplitList(arg.Value) {
				p.file(path, within, depth)
			}
		} else {
			p.command.Args = append(p.command.Args, arg)
		}
	}
}

// next takes one argument. A one-letter option that takes a value may have it attached, as in -Idir.
func next(words []string) (arg Arg, complete bool) {
	word := words[0]
	arg.Words = words[:1]
	if len(word) < 2 || word[0] != '-' {
		arg.Value = word
		return arg, word != ""
	}
	name, value, attached := strings.Cut(word, "=")
	arg.Option, arg.Value = Lookup(name), value
	switch {
	case arg.Option == nil:
		arg.Value = ""
		if option := Lookup(word[:2]); option != nil && option.Form != Flag && takesAttached(word) {
			arg.Option, arg.Value = option, word[2:]
		}
	case arg.Option.Form == Flag:
		return arg, !attached
	case !attached && len(words) == 1:
		return arg, false
	case !attached:
		arg.Words, arg.Value = words[:2], words[1]
	}
	return arg, true
}

// takesAttached tells -Ifoo and -t4 from the host compiler's -march=native and -traditional.
func takesAttached(word string) bool {
	return strings.IndexByte("DUILlO", word[1]) >= 0 || strings.IndexByte("mt", word[1]) >= 0 && strings.Trim(word[2:], "0123456789") == ""
}

// Lookup finds an option by its spelling, dashes included.
func Lookup(spelling string) *Option {
	long, isLong := strings.CutPrefix(spelling, "--")
	for i := range Options {
		if option := &Options[i]; isLong && option.Long == long || !isLong && spelling != "" && option.Short == spelling[1:] {
			return option
		}
	}
	return nil
}
