package pptext

import (
	"bytes"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/cpp"
)

// Reach is whose file names and line numbers the code itself can ask the compiler for.
type Reach int

// The reaches, from narrowest to widest.
const (
	Nowhere Reach = iota
	Libraries
	Everywhere
)

var placeBuiltins = []string{"__builtin_LINE", "__builtin_COLUMN", "__builtin_FILE", "__builtin_FILE_NAME", "__builtin_source_location"}

// Askers are the names through which some code asks for places, and how far that reaches.
type Askers struct {
	Reach Reach
	Names []string
}

// Covers reports whether more text can follow without changing the answer.
func (a Askers) Covers(more []byte) bool {
	mentioned := func(name string) bool { return cpp.Mentions(asString(more), name) }
	return a.Reach == Everywhere || !slices.ContainsFunc(placeBuiltins, mentioned) && !slices.ContainsFunc(a.Names, mentioned)
}

// FindAskers follows the built-ins that give a place. In a default argument they give the
// caller's, so the function's name is followed in turn. Thrust has such functions, but while
// no file outside a library names one, only the libraries' places can reach the code.
func FindAskers(data []byte, isLibrary func(file string) bool) Askers {
	text := asString(data)
	var names []string
	const stem = "builtin_" // without the underscores, which are so common that they slow the search
	for rest, found := text, true; found; {
		_, rest, found = strings.Cut(rest, stem)
		for _, name := range placeBuiltins {
			if strings.HasPrefix(rest, name[len("__"+stem):]) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return Askers{}
	}
	names = append(names, "source_location")
	inLibrary := libraryTest(data, isLibrary)
	for i := 0; i < len(names); i++ {
		for at := cpp.IndexIdentifier(text, names[i], 0); at >= 0; at = cpp.IndexIdentifier(text, names[i], at+1) {
			if strings.HasPrefix(text[strings.LastIndexByte(text[:at], '\n')+1:], "# ") {
				continue
			}
			function := defaultArgumentOf(text[:at])
			asksPlace := slices.Contains(placeBuiltins, names[i]) || strings.HasPrefix(text[at:], "source_location::current")
			switch {
			case !inLibrary(at), function == "" && asksPlace: // it may be a member's initializer, or an operator's argument
				return Askers{Reach: Everywhere}
			// current is too common a name to follow, and is reached only through source_location.
			case function != "" && !slices.Contains(names, function) && (function != "current" || !slices.Contains(placeBuiltins, names[i])):
				names = append(names, function)
			}
		}
	}
	return Askers{Libraries, names}
}

func libraryTest(data []byte, isLibrary func(string) bool) func(offset int) bool {
	var changes []int // the offsets at which the text turns to a library's, and back
	file := ""
	for line := range Walk(data) {
		if line.File != file {
			if file = line.File; isLibrary(file) != (len(changes)%2 == 1) {
				changes = append(changes, line.Offset)
			}
		}
	}
	return func(offset int) bool { return sort.SearchInts(changes, offset+1)%2 == 1 }
}

// defaultArgumentOf looks back from the end of before, within its statement, for a
// parameter list in which an "=" precedes that point. It returns the function's name, or empty.
func defaultArgumentOf(before string) string {
	nesting, assigned := 0, false
	for i := len(before) - 1; i > 0; i-- {
		switch c := before[i]; {
		case c == ';':
			return ""
		case c == ')' || c == '}':
			nesting++
		case nesting > 0 && (c == '(' || c == '{'):
			nesting--
		case nesting > 0:
		case c == '=':
			assigned = true
		case c == '(' && assigned:
			return cpp.LastIdentifier(strings.TrimRight(before[:i], " \n"))
		}
	}
	return ""
}

// Literals returns the lines of tokens that have a quote or a slash: the few that could hold a path or a date.
func Literals(text []byte) []byte {
	var lines []byte
	for line := range Walk(text) {
		if !line.IsMarker && (bytes.IndexByte(line.Text, '"') >= 0 || bytes.IndexByte(line.Text, '/') >= 0) {
			lines = append(lines, line.Text...)
		}
	}
	return lines
}

// HoldsClock reports whether text has a string that __DATE__, __TIME__ or __TIMESTAMP__
// could have made. Looking at the result finds them however the macros were reached.
func HoldsClock(text []byte) bool {
	for at := indexFrom(text, 0, `"`); at < len(text); at = indexFrom(text, at+1, `"`) {
		rest := text[at+1:]
		if len(rest) > 8 && rest[2] == ':' && fits(rest, time.TimeOnly) ||
			len(rest) > 11 && rest[3] == ' ' && (fits(rest, "Jan _2 2006") || fits(rest, time.ANSIC)) {
			return true
		}
	}
	return false
}

func fits(text []byte, layout string) bool {
	_, err := time.Parse(layout, string(text[:min(len(text), len(layout))]))
	return err == nil
}
