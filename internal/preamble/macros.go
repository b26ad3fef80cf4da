package preamble

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cpp"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

// Macros are two files for gcc's -imacros, in this order, that restore its state at the end of a head.
// The macros of system headers are apart, because what they expand to is spared warnings.
type Macros struct{ System, User []byte }

// Words that only kernkiln's own input holds.
const (
	systemToken  = "__kernkiln_system_token"
	counterProbe = "__kernkiln_counter"
	definedProbe = "__kernkiln_defined_"
	stackProbe   = "__kernkiln_nothing_pushed"
)

// Preprocess runs gcc on standard input with one more option, and reports whether it succeeded in silence.
type Preprocess func(option string, input []byte) ([]byte, bool)

// Macros works out the head's macros. It fails unless the head, alone, gives the text that was kept for it.
func (s *Source) Macros(headText []byte, state State, preprocess Preprocess) (macros Macros, ok bool) {
	input := bytes.NewBufferString(s.Head + counterProbe + " __COUNTER__\n")
	for _, name := range state.Pushed {
		fmt.Fprintf(input, "#ifdef %[1]s\n%[2]s%[1]s\n#endif\n#undef %[1]s\n#define %[1]s %[3]s\n#pragma pop_macro(%[1]q)\n%[1]s\n", name, definedProbe, stackProbe)
	}
	output, ok := preprocess("-dD", input.Bytes())
	listing, probes, _ := bytes.Cut(output, []byte(counterProbe))
	answers := tokensOf(probes)
	if !ok || len(answers) == 0 || !sameText(listing, s.Join(headText, nil)) {
		return macros, false
	}
	table := readListing(listing)
	counter, err := strconv.Atoi(answers[0])
	// A macro that is still pushed could be popped by the body.
	if err != nil || strings.Count(strings.Join(answers, " "), stackProbe) != len(state.Pushed) {
		return macros, false
	}
	// -dD does not list what a pop restores. -dM does, but skips the code, and so any _Pragma.
	restored := slices.DeleteFunc(slices.Clone(state.Pushed), func(name string) bool {
		return table.current[name].text != "" || !slices.Contains(answers, definedProbe+name)
	})
	if len(restored) > 0 {
		final, ok := preprocess("-dM", []byte(s.Head))
		if !ok || state.PopsInCode {
			return macros, false
		}
		table.restore(restored, readListing(final))
	}
	return table.files(counter, state.Poisoned)
}

// sameText compares the files and the tokens. A listing of macros moves the markers and the white space.
func sameText(listing, text []byte) bool {
	squeezed := func(text []byte) []byte {
		var kept []byte
		for line := range pptext.Walk(text) {
			if !line.IsMarker && !bytes.HasPrefix(line.Text, []byte("#define ")) && !bytes.HasPrefix(line.Text, []byte("#undef ")) {
				for _, c := range line.Text {
					if c > ' ' {
						kept = append(kept, c)
					}
				}
			}
		}
		return kept
	}
	return slices.Equal(pptext.Paths(listing), pptext.Paths(text)) && bytes.Equal(squeezed(listing), squeezed(text))
}

func tokensOf(text []byte) []string {
	var tokens []string
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "#") {
			tokens = append(tokens, strings.Fields(line)...)
		}
	}
	return tokens
}

type definition struct {
	text   string
	system bool
}

type table struct {
	predefined map[string]string
	current    map[string]definition
	// inSystem says of every definition ever made whether a system header made it.
	inSystem map[string]bool
}

func readListing(listing []byte) *table {
	t := &table{map[string]string{}, map[string]definition{}, map[string]bool{}}
	systemFiles := map[string]bool{}
	for line := range pptext.Walk(listing) {
		text := bytes.TrimSuffix(line.Text, []byte("\n"))
		if rest, ok := bytes.CutPrefix(text, []byte("#define ")); ok {
			defined := definition{string(rest), systemFiles[line.File]}
			name, _, _ := cpp.SplitDefinition(defined.text)
			if strings.HasPrefix(line.File, "<") && line.File != "<stdin>" {
				t.predefined[name] = defined.text
			}
			t.current[name], t.inSystem[defined.text] = defined, defined.system
		} else if name, ok := bytes.CutPrefix(text, []byte("#undef ")); ok {
			delete(t.current, string(name))
		} else if line.IsMarker && (line.Enters || line.System && !line.Repeats) {
			systemFiles[line.File] = line.System
		}
	}
	return t
}

func (t *table) restore(names []string, final *table) {
	for _, name := range names {
		text := final.current[name].text
		t.current[name] = definition{text, t.inSystem[text]}
	}
}

func (t *table) files(counter int, poisoned []string) (Macros, bool) {
	system, user := bytes.NewBufferString("#pragma GCC system_header\n#define "+systemToken+" ;\n"), &bytes.Buffer{}
	system.WriteString(strings.Repeat("#if __COUNTER__\n#endif\n", counter))
	for _, name := range slices.Sorted(maps.Keys(t.predefined)) {
		if t.current[name].text != t.predefined[name] {
			system.WriteString("#undef " + name + "\n")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.current)) {
		macro, file := t.current[name], user
		if macro.text == t.predefined[name] {
			continue
		}
		if strings.Contains(macro.text, `"`) && strings.Contains(strings.ToLower(macro.text), "has_include") {
			return Macros{}, false // it would look beside the source
		}
		if macro.system {
			file = system
		}
		file.WriteString("#define " + macro.text + "\n")
	}
	// Some may not really be poisoned. Using one then only leads to a whole run.
	for _, name := range poisoned {
		user.WriteString("#pragma GCC poison " + name + "\n")
	}
	return Macros{system.Bytes(), user.Bytes()}, true
}
