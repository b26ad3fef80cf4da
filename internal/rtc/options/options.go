// Package options translates nvcc's and NVRTC's spellings of options into those that one release of NVRTC accepts.
package options

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Output is a kind of result.
type Output string

// The kinds, named by their usual file extensions.
const (
	PTX     Output = "ptx"
	Cubin   Output = "cubin"
	LTOIR   Output = "ltoir"
	OptiXIR Output = "optixir"
)

// Step is what became of one option.
type Step struct {
	From, To []string
	// Note says why the option was dropped, when it was.
	Note string

	// translated says that the spelling is nvcc's, or one that some release rejects.
	translated bool
}

// Translation is an option list as a release of NVRTC wants it.
type Translation struct {
	Steps []Step
	// Arch is the architecture that was asked for, such as sm_90 or compute_90, or empty.
	Arch string
	// Asked is the output that -ptx or -cubin named, or empty.
	Asked Output
	// Ptxas are the options for ptxas.
	Ptxas []string

	release Release
	items   []item
}

// item is one option as it goes to NVRTC. The option is nil for one that no table knows.
type item struct {
	option *native
	value  string
	args   []string
}

// spell gives an option in the form that every release accepts.
func spell(long, value string) item {
	option := nativeNamed(long)
	switch {
	case option.sample == "":
		return item{option, "", []string{"--" + long}}
	case strings.HasPrefix(option.short, "X"):
		return item{option, value, []string{"-" + option.short, value}}
	default:
		return item{option, value, []string{"--" + long + "=" + value}}
	}
}

func flatten(items []item) []string {
	var args []string
	for _, item := range items {
		args = append(args, item.args...)
	}
	return args
}

// Args are the strings for nvrtcCompileProgram.
func (t *Translation) Args() []string { return flatten(t.items) }

// Notes say which options were dropped, and why.
func (t *Translation) Notes() []string {
	var notes []string
	for _, step := range t.Steps {
		if step.Note != "" {
			notes = append(notes, fmt.Sprintf("dropped %s: %s", strings.Join(step.From, " "), step.Note))
		}
	}
	return notes
}

func (t *Translation) values(long string) []string {
	var values []string
	for _, item := range t.items {
		if item.option != nil && item.option.long == long {
			values = append(values, item.value)
		}
	}
	return values
}

func (t *Translation) uses(long string) bool { return t.values(long) != nil }

func (t *Translation) has(trait trait) bool {
	return slices.ContainsFunc(t.items, func(i item) bool { return i.option != nil && i.option.has(trait) })
}

// IncludeDirs are the directories that are searched for headers, in order.
func (t *Translation) IncludeDirs() []string { return t.values("include-path") }

// PreIncludes are the headers that are read before the source.
func (t *Translation) PreIncludes() []string { return t.values("pre-include") }

// LooksBeside reports whether a quoted header is first looked for beside the file that includes it.
func (t *Translation) LooksBeside() bool { return !t.uses("no-source-include") }

// Macros are the definitions given with -D.
func (t *Translation) Macros() []string { return t.values("define-macro") }

// Debug reports whether the output holds the paths, sizes and dates of the sources.
func (t *Translation) Debug() bool { return t.has(debug) }

// PCH reports whether the compile makes or uses a precompiled header, which lives in one process.
func (t *Translation) PCH() bool { return t.has(pch) }

// Relocatable reports whether the output is for linking with others.
func (t *Translation) Relocatable() bool {
	return t.uses("device-c") || t.uses("dlink-time-opt") || slices.Contains(t.values("relocatable-device-code"), "true")
}

// Unknown reports whether an option is in neither compiler's table, and went to NVRTC as it was.
func (t *Translation) Unknown() bool {
	return slices.ContainsFunc(t.items, func(i item) bool { return i.option == nil })
}

// Verbose reports whether register usage was asked for.
func (t *Translation) Verbose() bool {
	return slices.Contains(t.Ptxas, "-v") || slices.Contains(t.Ptxas, "--verbose")
}

// Output is the result that the options lead to.
func (t *Translation) Output() Output {
	switch {
	case t.uses("optix-ir"):
		return OptiXIR
	case t.uses("dlink-time-opt"):
		return LTOIR
	case t.Asked != "":
		return t.Asked
	case strings.HasPrefix(t.Arch, "sm_"):
		return Cubin
	default:
		return PTX
	}
}

// RealArch is the GPU that Arch stands for: sm_90 for compute_90.
func (t *Translation) RealArch() string {
	if _, number, ok := strings.Cut(t.Arch, "_"); ok {
		return "sm_" + number
	}
	return "sm_" + t.release.defaultArch()
}

// Uncacheable names what keeps the result out of a cache, or is empty.
func (t *Translation) Uncacheable() string {
	startsWith := func(prefixes ...string) func(string) bool {
		return func(value string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) })
		}
	}
	understood := startsWith("--diag_", "--display_error_number", "--promote_warnings", "--pending_instantiations")
	switch {
	case t.PCH():
		return "precompiled-header"
	case t.has(timing):
		return "timing-output"
	case t.Unknown(), t.has(opaque),
		slices.ContainsFunc(t.values("cudafe-options"), func(value string) bool { return !understood(value) }),
		slices.ContainsFunc(t.Ptxas, startsWith("-optf", "--options-file", "--apply-controls")):
		return "unknown-option"
	}
	return ""
}

// Searching returns the translation with more directories at the end of the search for headers.
func (t *Translation) Searching(dirs []string) *Translation {
	changed := *t
	changed.items = slices.Clone(t.items)
	for _, dir := range dirs {
		changed.items = append(changed.items, spell("include-path", dir))
	}
	return &changed
}

// Measuring returns the translation that makes ptxas run on the same code and
// print its usage. That is a compile of its own, because from CUDA 13 a cubin records -v.
func (t *Translation) Measuring() *Translation {
	if !t.release.MakesCubins() {
		return t
	}
	changed := *t
	changed.Arch, changed.Asked = t.RealArch(), Cubin
	virtual := changed.Arch != t.Arch
	changed.items = slices.DeleteFunc(slices.Clone(t.items), func(i item) bool {
		return i.option != nil && (i.option.has(noPtxas|timing) || i.option.long == "create-pch" || virtual && i.option.long == "gpu-architecture")
	})
	if virtual {
		changed.items = append(changed.items, spell("gpu-architecture", changed.Arch))
	}
	if t.Relocatable() && !changed.Relocatable() {
		changed.items = append(changed.items, spell("device-c", ""))
	}
	if !t.Verbose() {
		changed.Ptxas = append(slices.Clone(t.Ptxas), "-v")
		changed.items = append(changed.items, spell("ptxas-options", "-v"))
	}
	return &changed
}

// Tracing returns Args and the option that lists the headers read on standard error.
func (t *Translation) Tracing() []string {
	return append(t.Uncached(), "-Xcudafe", "--trace_includes")
}

// Uncached returns Args with NVRTC's own cache off. A hit in it prints no
// register usage, and looking starts the GPU driver, which costs more than it saves.
func (t *Translation) Uncached() []string {
	if t.release.has("no-cache") && !t.uses("no-cache") {
		return append([]string{"--no-cache"}, t.Args()...)
	}
	return t.Args()
}

// Untranslated hands the arguments to NVRTC as they are.
func Untranslated(args []string, release Release) *Translation {
	return &Translation{release: release, items: []item{{args: args}}}
}

// String says, a line for each option, what NVRTC will be given.
func (t *Translation) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, step := range t.Steps {
		outcome := "becomes " + quote(step.To)
		switch {
		case step.Note != "" && step.To == nil:
			outcome = "is dropped: " + step.Note
		case step.Note != "":
			outcome += "; " + step.Note
		case step.To == nil:
			outcome = "needs no option of its own"
		case slices.Equal(step.From, step.To):
			outcome = "is passed as it is"
		}
		fmt.Fprintf(table, "  %s\t%s\n", quote(step.From), outcome)
	}
	table.Flush()
	return fmt.Sprintf("%s makes %s for %s:\n%s", t.release, t.Output(), cmp.Or(t.Arch, "its default architecture"), text.String())
}

func quote(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if strings.ContainsFunc(word, func(r rune) bool { return r <= ' ' }) {
			quoted[i] = strconv.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

// PtxasImplied are the options that a ptxas outside NVRTC needs in order to honour the others.
func (t *Translation) PtxasImplied() []string {
	var args []string
	for _, item := range t.items {
		switch {
		case item.option == nil:
		case item.option.long == "maxrregcount", item.option.long == "fmad":
			args = append(args, "--"+item.option.long+"="+item.value)
		case item.option.has(debug), item.option.long == "extensible-whole-program":
			args = append(args, "--"+item.option.long)
		}
	}
	if t.Relocatable() {
		args = append(args, "--compile-only")
	}
	return args
}

// Unchanged reports whether the options need no translation.
func (t *Translation) Unchanged() bool {
	return !slices.ContainsFunc(t.Steps, func(step Step) bool { return step.translated })
}
