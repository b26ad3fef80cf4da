package report

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/ianlancetaylor/demangle"
)

// Longer names are left mangled, since deep nesting takes quadratic time. Longer results are cut.
const (
	maxMangled      = 1 << 14
	maxDemangledLog = 18
)

// With -rdc nvcc puts the module's id before the name of a static kernel.
var staticPrefix = regexp.MustCompile(`^__nv_static_\d+_.*?_(_Z.*)$`)

// Demangle gives a kernel's name as C++, or the name itself if it is not mangled.
func Demangle(mangled string) (name string) {
	if len(mangled) > maxMangled {
		return mangled
	}
	defer func() {
		if recover() != nil { // the library panics on some damaged names
			name = mangled
		}
	}()
	symbol := mangled
	if strings.HasPrefix(mangled, "__nv_static_") {
		symbol = staticPrefix.ReplaceAllString(mangled, "$1")
	}
	name, err := demangle.ToString(symbol, demangle.NoRust, demangle.MaxLength(maxDemangledLog))
	if err != nil {
		return mangled
	}
	return name
}

// Demangler works out and keeps each name once: a library repeats them for every architecture.
type Demangler struct{ names sync.Map }

type kernelName struct {
	once          sync.Once
	mangled, name string
}

// LookUp returns the one kept copy of a symbol, and what Demangle makes of it.
func (d *Demangler) LookUp(symbol string) (mangled, name string) {
	value, ok := d.names.Load(symbol)
	if !ok {
		value, _ = d.names.LoadOrStore(symbol, &kernelName{mangled: symbol})
	}
	entry := value.(*kernelName)
	entry.once.Do(func() { entry.name = Demangle(symbol) })
	return entry.mangled, entry.name
}

// ShortName is the name without its return type, its parameters and anonymous namespaces.
func (k *Kernel) ShortName() string {
	name := strings.ReplaceAll(k.Name, "(anonymous namespace)::", "")
	if !strings.HasSuffix(name, ")") {
		return name
	}
	name = cutGroup(name, '(', ')')
	if plain, ok := strings.CutPrefix(name, "void "); ok {
		return plain
	}
	// Any other return type, such as an enable_if, ends at the last space before the template's arguments.
	return name[strings.LastIndexByte(cutGroup(name, '<', '>'), ' ')+1:]
}

// cutGroup takes the brackets at the end of text off it, with what they hold.
func cutGroup(text string, opening, closing byte) string {
	depth := 0
	for i := len(text) - 1; i > 0; i-- {
		switch text[i] {
		case closing:
			depth++
		case opening:
			if depth--; depth == 0 {
				return text[:i]
			}
		}
		if depth <= 0 {
			break
		}
	}
	return text
}

// Template is the name that all the instances and overloads of a kernel share.
func (k *Kernel) Template() string {
	template, _, _ := strings.Cut(k.ShortName(), "<")
	return template
}

// buildSpecific matches the parts of names that change with the path, the library's version or the list of architectures.
var buildSpecific = regexp.MustCompile(`\b(?:_INTERNAL_[0-9a-f]{8}_|_GLOBAL__N_|(?:THRUST|CUB|_V)_\d{6}_)\w+(?:::)?`)

// Identity is the same for one kernel in two builds, even from different directories.
func (k *Kernel) Identity() string {
	for _, hint := range []string{"_INTERNAL_", "_GLOBAL__N_", "THRUST_", "CUB_", "_V_"} {
		if strings.Contains(k.Name, hint) {
			return buildSpecific.ReplaceAllString(k.Name, "")
		}
	}
	return k.Name
}

// Printable replaces what would move a terminal's cursor or break a line.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
