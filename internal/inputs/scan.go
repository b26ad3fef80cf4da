package inputs

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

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
	// Pushed are the macros that it may push or pop, and PopsInCode says that it may do so with _Pragma.
	Pushed     []string
	PopsInCode bool
	// Poisoned are the names that it may forbid.
	Poisoned []string
	// Stateful says that it uses other state that is not a macro, such as the main file's name.
	Stateful bool
	// NamesArchList says that it may use __CUDA_ARCH_LIST__.
	NamesArchList bool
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

	// inMacro says that it is made from whichever file uses a macro.
	inMacro bool
}

// call is one use of callee. If it merely passes on a parameter of the macro
// being defined, or renames callee, forwardedBy is that macro.
type call struct{ callee, forwardedBy string }

// Scan reads a source file's directives.
func Scan(text []byte) *Source {
	s := &Source{}
	if bytes.IndexByte(text, '\r') >= 0 { // alone, it too ends a line
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	s.scanState(text)
	s.NamesArchList = namesArchList(text)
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
			if words := strings.Fields(directive.Rest); len(words) > 2 && words[1] == "poison" {
				s.Poisoned = append(s.Poisoned, words[2:]...)
			}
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

// pushOrPop is compiled on first use, because a hit imports this package.
var pushOrPop = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"?\b(?:push|pop)_macro\s*\(\s*(?:\\?"(\w+)\\?"\s*\))?`)
})

func (s *Source) scanState(text []byte) {
	for _, word := range []string{`"GCC poison`, "(GCC poison", "__BASE_FILE__", "__TIMESTAMP__"} {
		s.Stateful = s.Stateful || bytes.Contains(text, []byte(word))
	}
	if !bytes.Contains(text, []byte("pop_macro")) && !bytes.Contains(text, []byte("push_macro")) {
		return
	}
	for _, match := range pushOrPop().FindAllSubmatch(text, -1) {
		s.Pushed = append(s.Pushed, string(match[1]))
		s.Stateful = s.Stateful || len(match[1]) == 0
		s.PopsInCode = s.PopsInCode || match[0][0] == '"'
	}
}

// ArchList is the macro that differs in every pass once an architecture is added.
const ArchList = "__CUDA_ARCH_LIST__"

// namesArchList also finds the pieces from which the name could be pasted.
func namesArchList(text []byte) bool {
	const stem = "LIST"
	for before, after, found := bytes.Cut(text, []byte(stem)); found; before, after, found = bytes.Cut(after, []byte(stem)) {
		end := 0
		for end < len(after) && cpp.IsIdentifierByte(after[end]) {
			end++
		}
		if strings.Contains(ArchList, string(cpp.LastIdentifier(before))+stem+string(after[:end])) {
			return true
		}
	}
	return false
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
			lookup.Everywhere, lookup.inMacro = true, macro != ""
			s.Lookups = append(s.Lookups, lookup)
			s.embeds = s.embeds || callee == "__has_embed"
		case len(parameters) == 1 && (argument == parameters[0] || argument == "__VA_ARGS__"):
			s.calls = append(s.calls, call{callee, macro})
		default:
			s.calls = append(s.calls, call{callee: callee})
		}
	}
}
