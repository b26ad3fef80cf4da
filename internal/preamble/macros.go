package preamble

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cpp"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

// Macros are two files for gcc's -imacros that restore its state at the end of a head.
// The macros of system headers are apart, because what they expand to is spared warnings.
type Macros struct{ System, User []byte }

const systemToken = "__kernkiln_system_token"

// MacrosInput is what to preprocess with -dD, and with -dM if the head restores pushed macros.
func (s *Source) MacrosInput() []byte { return []byte(s.Head + "__COUNTER__\n") }

type definition struct {
	text   string
	system bool
}

// ReadMacros takes the output of -dD, which says where each macro was defined, and that of -dM
// or nil. Only -dM shows what #pragma pop_macro restored.
func ReadMacros(listing, final []byte) (Macros, bool) {
	predefined, current, everDefined := map[string]string{}, map[string]definition{}, map[string]bool{}
	systemFiles := map[string]bool{}
	var lastToken []byte
	for line := range pptext.Walk(listing) {
		text := bytes.TrimSuffix(line.Text, []byte("\n"))
		if defined, ok := bytes.CutPrefix(text, []byte("#define ")); ok {
			name, _, _ := cpp.SplitDefinition(string(defined))
			if strings.HasPrefix(line.File, "<") && line.File != "<stdin>" {
				predefined[name] = string(defined)
			}
			current[name] = definition{string(defined), systemFiles[line.File]}
			everDefined[string(defined)] = systemFiles[line.File]
		} else if name, ok := bytes.CutPrefix(text, []byte("#undef ")); ok {
			delete(current, string(name))
		} else if line.IsMarker && (line.Enters || line.System && !line.Repeats) {
			systemFiles[line.File] = line.System
		} else if !line.IsMarker && !line.IsBlank() {
			lastToken = text
		}
	}
	if final != nil {
		restorePopped(current, everDefined, final)
	}
	counter, err := strconv.Atoi(string(bytes.TrimSpace(lastToken)))
	if err != nil {
		return Macros{}, false
	}
	system := bytes.NewBufferString("#pragma GCC system_header\n#define " + systemToken + " ;\n")
	system.WriteString(strings.Repeat("#if __COUNTER__\n#endif\n", counter))
	for _, name := range slices.Sorted(maps.Keys(predefined)) {
		if current[name].text != predefined[name] {
			system.WriteString("#undef " + name + "\n")
		}
	}
	user := &bytes.Buffer{}
	for _, name := range slices.Sorted(maps.Keys(current)) {
		macro, file := current[name], user
		if macro.text == predefined[name] {
			continue
		}
		// The first needs the stack of pushed macros, and the second the source's directory.
		if strings.Contains(macro.text, "pop_macro") || strings.Contains(macro.text, `"`) && strings.Contains(strings.ToLower(macro.text), "has_include") {
			return Macros{}, false
		}
		if macro.system {
			file = system
		}
		file.WriteString("#define " + macro.text + "\n")
	}
	return Macros{system.Bytes(), user.Bytes()}, true
}

func restorePopped(current map[string]definition, everDefined map[string]bool, final []byte) {
	listed := maps.Clone(current)
	clear(current)
	for line := range pptext.Walk(final) {
		if defined, ok := bytes.CutPrefix(bytes.TrimSuffix(line.Text, []byte("\n")), []byte("#define ")); ok {
			name, _, _ := cpp.SplitDefinition(string(defined))
			if current[name] = listed[name]; listed[name].text != string(defined) {
				current[name] = definition{string(defined), everDefined[string(defined)]}
			}
		}
	}
}
