package plan

import (
	"slices"
	"strings"
)

// After returns the word that follows option in args, or empty.
func After(args []string, option string) string {
	if i := slices.Index(args, option); i >= 0 && i+1 < len(args) {
		return args[i+1]
	}
	return ""
}

// Replace returns args with another word after each use of option.
func Replace(args []string, option, value string) []string {
	args = slices.Clone(args)
	for i := 1; i < len(args); i++ {
		if args[i-1] == option {
			args[i] = value
		}
	}
	return args
}

// Without returns args less the given words.
func Without(args []string, words ...string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return slices.Contains(words, arg) })
}

// Extract splits args into the values of some options, whether attached or apart, and the rest.
func Extract(args []string, options ...string) (values, rest []string) {
	for i := 0; i < len(args); i++ {
		at := slices.IndexFunc(options, func(option string) bool { return strings.HasPrefix(args[i], option) })
		switch {
		case at < 0:
			rest = append(rest, args[i])
		case args[i] == options[at] && i+1 < len(args):
			i++
			values = append(values, args[i])
		default:
			values = append(values, args[i][len(options[at]):])
		}
	}
	return values, rest
}

// HostFlags returns a host compiler step's options: its arguments without the mode, the input and the output.
func (s *Step) HostFlags() []string {
	args := s.Args
	if i := slices.Index(args, "-o"); i > 0 {
		args = slices.Concat(args[:i-1], args[i+2:])
	}
	return Without(args, "-E", "-c", "-S")
}
