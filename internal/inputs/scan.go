package inputs

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cpp"
	"github.com/kernkiln/kernkiln/internal/digest"
)

// Source is what a source file may ask of the file system, read without evaluating
// any condition. It therefore holds every look-up that can happen, and some that cannot.
type Source struct {
	Lookups []Lookup
	// ComputedInclude says that a macro supplies the name for some #include.
	ComputedInclude bool
	// Once says that the file has #pragma once, and IncludeNext that it has #include_next.
	Once, IncludeNext bool
	// PopsMacros says that it may restore a pushed macro.
	PopsMacros bool
	// Stateful says that it uses state which no list of macros restores, such as a poisoned name or the main file's.
	Stateful bool
	// Digest is the file's, for a source read through a World.
	Digest digest.Digest

	// calls are the macros that conditions and definitions call with something other than a header's name.
	calls []call
	// embeds says that it reads a file which leaves no line marker.
	embeds bool
}

// Lookup is a header's name as spelled.
type Lookup struct {
	Name   string
	Quoted bool
	// Everywhere says that the search does not stop at the first match.
	Everywhere bool
}

// call is one use of callee. If it merely passes on a parameter of the macro
// being defined, or renames callee, forwardedBy is that macro.
type call struct{ callee, forwardedBy string }

// Scan reads a source file's directives.
func Scan(text []byte) *Source {
	s := &Source{PopsMacros: bytes.Contains(text, []byte("pop_macro"))}
	for _, word := range []string{"GCC poison", "__BASE_FILE__", "__TIMESTAMP__", `"pop_macro`} {
		s.Stateful = s.Stateful || bytes.Contains(text, []byte(word))
	}
	for directive := range cpp.Directives(text) {
		switch directive.Name {
		case "include", "include_next", "import":
			next := directive.Name == "include_next"
			s.IncludeNext = s.IncludeNext || next
			s.Once = s.Once || directive.Name == "import"
			if lookup, ok := headerName(directive.Rest); ok {
				lookup.Everywhere = next
				s.Lookups = append(s.Lookups, lookup)
			} else {
				s.ComputedInclude = true
			}
		case "if", "elif":
			s.scanCalls(directive.Rest, "", nil)
		case "define":
			name, parameters, body := cpp.SplitDefinition(directive.Rest)
			s.scanCalls(body, name, parameters)
			s.Once = s.Once || strings.Contains(body, `_Pragma("once")`)
		case "pragma":
			s.Once = s.Once || directive.Rest == "once"
			s.Stateful = s.Stateful || strings.Contains(directive.Rest, "poison")
			s.embeds = s.embeds || strings.HasPrefix(directive.Rest, "GCC dependency")
		case "assert":
			s.Stateful = true
		case "embed":
			s.embeds = true
		}
	}
	s.Once = s.Once || bytes.Contains(text, []byte(`_Pragma("once")`))
	return s
}

func headerName(text string) (Lookup, bool) {
	if text == "" || text[0] != '"' && text[0] != '<' {
		return Lookup{}, false
	}
	closing := map[bool]string{true: `"`, false: ">"}[text[0] == '"']
	name, _, closed := strings.Cut(text[1:], closing)
	return Lookup{Name: name, Quoted: text[0] == '"'}, closed && name != "" && !strings.Contains(name, "\x00")
}

// scanCalls finds what may become a __has_include. Libraries wrap that in macros of
// their own, so any call on a header's name is taken for one.
func (s *Source) scanCalls(text, macro string, parameters []string) {
	if macro != "" && parameters == nil && cpp.IsIdentifier(text) {
		s.calls = append(s.calls, call{text, macro})
	}
	for at := strings.IndexByte(text, '('); at >= 0; at = strings.IndexByte(text, '(') {
		callee := cpp.LastIdentifier(strings.TrimRight(text[:at], " \t"))
		text = strings.TrimLeft(text[at+1:], " \t")
		if callee == "" || callee == "defined" {
			continue
		}
		argument, _, _ := strings.Cut(text, ")")
		argument = strings.TrimSpace(argument)
		lookup, literal := headerName(text)
		switch {
		case literal && slices.ContainsFunc(parameters, func(p string) bool { return !lookup.Quoted && cpp.Mentions(lookup.Name, p) }):
			s.calls = append(s.calls, call{callee: callee})
		case literal:
			lookup.Everywhere = true
			s.Lookups = append(s.Lookups, lookup)
			s.embeds = s.embeds || callee == "__has_embed"
		case len(parameters) == 1 && (argument == parameters[0] || argument == "__VA_ARGS__"):
			s.calls = append(s.calls, call{callee, macro})
		default:
			s.calls = append(s.calls, call{callee: callee})
		}
	}
}
