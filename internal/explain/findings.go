package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// Kind is how much a finding matters.
type Kind string

// The kinds, the gravest first.
const (
	Refused  Kind = "refused"
	Conflict Kind = "conflict"
	NoEffect Kind = "no-effect"
	Note     Kind = "note"
)

var kinds = []Kind{Refused, Conflict, NoEffect, Note}

// Finding is something about a command that its author may not expect.
type Finding struct {
	Kind Kind   `json:"kind"`
	Text string `json:"text"`
	// Option names the flag that has no effect. The sentence is then Option, "has no effect" and why.
	Option string `json:"option,omitempty"`

	why string
	// args indexes the arguments that have no effect.
	args []int
}

func (e *Explanation) find(kind Kind, format string, args ...any) {
	e.Findings = append(e.Findings, Finding{Kind: kind, Text: fmt.Sprintf(format, args...) + "."})
}

func (e *Explanation) findRefusals() {
	command, flag := e.command, e.flag
	if e.query != "" {
		return
	}
	if command.Problem != nil {
		e.find(Refused, "%v", command.Problem)
	}
	for _, fault := range distinct(e.Targets.faults) {
		e.find(Refused, "%s", fault)
	}
	if foreign := slices.DeleteFunc(slices.Clone(e.Inputs), func(input string) bool { return e.language(input) != "" }); len(foreign) > 0 && e.phase != "run" {
		e.find(Refused, "nvcc cannot tell the language of %s by the name; -x cu compiles every input as CUDA", list(foreign, 3))
	}
	relocatable := command.Value("relocatable-device-code")
	compilesLTO := e.optimizesAtLink() && !e.linksDevice()
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{len(command.Inputs()) == 0 && !command.Has("options-file"), "there is no input file"},
		{len(e.Inputs) > 1 && !e.links && command.Has("output-file"), "-o names one file, but there are several inputs and nothing links them"},
		{command.Has("dependency-output") && !e.writesDependencies() && !command.Has(textPhases[1:]...), "-MF needs -M, -MM, -MD or -MMD"},
		{e.writesDependencies() && command.Has("preprocess"), "-MD and -MMD cannot go with -E"},
		{e.phase == "lib" && command.Has("link", "run"), "-lib cannot go with -link or -run"},
		{command.Has("device-c") && relocatable == "false", "-dc means -rdc=true, which contradicts -rdc=false"},
		{command.Has("device-w") && relocatable == "true", "-dw means -rdc=false, which contradicts -rdc=true"},
		{command.Has("extensible-whole-program") && (relocatable == "true" || command.Has("device-c")), "-ewp cannot go with relocatable device code"},
		{e.phase == "ltoir" && !e.optimizesAtLink() && len(e.Targets.LTO) == 0, "-ltoir needs -dlto"},
		{compilesLTO && e.stopsAt("ptx", "cubin"), "-dlto leaves code generation to the link, so it cannot go with -ptx or -cubin"},
		{e.optimizesAtLink() && command.Has("generate-code", "gpu-code") && e.hasInput(cuda), "-dlto cannot go with -gencode or -code in a compile; ask for code=lto_NN instead"},
		{(e.optimizesAtLink() || len(e.Targets.LTO) > 0) && e.debugsDevice(), "link-time optimization cannot go with " + flag("device-debug")},
	} {
		if rule.broken {
			e.find(Refused, "%s", rule.text)
		}
	}
	if e.Graph != nil && e.invocation.Local && e.Graph.Refusal != "" && !e.has(Refused) {
		e.find(Refused, "%s", strings.TrimSuffix(e.Graph.Refusal, "."))
	}
}

func (e *Explanation) has(kind Kind) bool {
	return slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Kind == kind })
}

// debugsDevice reports whether -G has its full effect, which turns off optimization.
func (e *Explanation) debugsDevice() bool {
	return e.command.Has("device-debug") && !e.command.Has("dopt")
}

// endings are the extensions that promise the output of one phase.
var endings = map[string][]string{".ptx": {"ptx"}, ".cubin": {"cubin"}, ".fatbin": {"fatbin"}, ".o": objectPhases, ".obj": objectPhases}

func (e *Explanation) findConflicts() {
	command, flag := e.command, e.flag
	output := command.Value("output-file")
	if promised := endings[extension(output)]; promised != nil && !e.stopsAt(promised...) && e.phase != "device-link" && !command.Has("relocatable-link") {
		e.find(Conflict, "%s will hold %s, whatever its name says; -%s writes a %s file", output, e.product(), cmdline.Lookup("--"+promised[0]).Short, extension(output))
	}
	var paths []string
	for _, output := range e.Outputs {
		paths = append(paths, output.Path)
	}
	if twice := repeated(paths); len(twice) > 0 {
		e.find(Conflict, "%s is written more than once, and only the last is left", list(twice, 3))
	}
	defined := e.macros()
	for _, name := range repeated(namesOfMacros(distinct(e.definitions()))) {
		e.find(Conflict, "%s is defined with different values; the last, %s, counts", name, defined[name])
	}
	if !e.hasDeviceCode() {
		return
	}
	if e.debugsDevice() && command.Has("generate-line-info") {
		e.find(Conflict, "%s overrides %s: the device code is not optimized. To profile, drop %[1]s", flag("device-debug"), flag("generate-line-info"))
	}
	if level := command.Value("optimize"); e.debugsDevice() && level != "" && level != "0" {
		e.find(Conflict, "%s is for host code only, and %s turns off the optimization of device code; -dopt on turns it back on", flag("optimize"), flag("device-debug"))
	}
	for _, implied := range []struct{ option, value string }{{"ftz", "true"}, {"prec-div", "false"}, {"prec-sqrt", "false"}, {"fmad", "true"}} {
		if value := command.Value(implied.option); command.Has("use_fast_math") && value != "" && value != implied.value {
			e.find(Conflict, "%s overrides that part of %s, in either order", flag(implied.option), flag("use_fast_math"))
		}
	}
}

// definitions returns each -D as NAME=VALUE.
func (e *Explanation) definitions() []string {
	items := e.items("define-macro")
	for i, item := range items {
		if !strings.Contains(item, "=") {
			items[i] += "=1"
		}
	}
	return items
}

func (e *Explanation) macros() map[string]string {
	values := map[string]string{}
	for _, item := range e.definitions() {
		name, value, _ := strings.Cut(item, "=")
		values[name] = value
	}
	return values
}

func namesOfMacros(definitions []string) (names []string) {
	for _, definition := range definitions {
		name, _, _ := strings.Cut(definition, "=")
		names = append(names, name)
	}
	return names
}

// repeated returns the items that occur more than once.
func repeated(items []string) (twice []string) {
	counts := make(map[string]int, len(items))
	for _, item := range items {
		if counts[item]++; counts[item] == 2 {
			twice = append(twice, item)
		}
	}
	return twice
}

func (e *Explanation) findNotes() {
	command, flag := e.command, e.flag
	if e.invocation.CutShort {
		e.find(Note, "The line ends within quotes, so the command may be cut short")
	}
	if files := e.items("options-file"); len(files) > 0 {
		e.find(Note, "The options in %s cannot be read here, and may change all of this", list(files, 3))
	}
	if unused := slices.DeleteFunc(slices.Clone(e.Inputs), e.uses); len(unused) > 0 {
		e.find(Note, "%s makes nothing from %s", flag(e.phase), list(unused, 3))
	}
	e.findUnknownWords()
	if !e.hasDeviceCode() {
		return
	}
	t := e.Targets
	if e.debugsDevice() && !e.has(Conflict) {
		e.find(Note, "%s turns off the optimization of device code; to profile, use -lineinfo instead", flag("device-debug"))
	}
	if command.Has("source-in-ptx") && !command.Has("device-debug", "generate-line-info") {
		e.find(Note, "%s needs -lineinfo or -G to find the source lines", flag("source-in-ptx"))
	}
	asksUsage := command.Has("resource-usage") || slices.ContainsFunc(e.items("ptxas-options"), func(item string) bool { return item == "-v" || item == "--verbose" })
	if asksUsage && len(t.Machine) == 0 && t.Open == "" {
		e.find(Note, "No register counts are printed, since no machine code is made")
	} else if command.Has("resource-usage") && e.stopsAt(objectPhases...) && command.Relocatable() {
		e.find(Note, "%s shows nothing for relocatable code; give it to the device link", flag("resource-usage"))
	}
	if command.Relocatable() && e.stopsAt(objectPhases...) {
		e.find(Note, "The object needs a device link: link it with nvcc, or run nvcc -dlink first")
	}
	e.findOldArchs()
	if t.Open == "" && len(t.LTO) == 0 && len(t.virtual) > 0 && !e.stopsAt(frontPhases...) && !e.stopsAt("cubin", "device-link") {
		e.findGaps()
	}
}

// oldOptions are those that builds still carry and that nvcc 12 and 13 do not list.
var oldOptions = map[string]string{
	"--cl-version": "chose the version of Visual Studio", "-cl-version": "chose the version of Visual Studio",
	"-m32": "asked for 32-bit code", "-deviceemu": "ran kernels on the CPU", "--device-emulation": "ran kernels on the CPU",
	"-Xopencc": "passed options to the compiler that cicc replaced", "--opencc-options": "passed options to the compiler that cicc replaced",
}

// windowsOptions are listed only by the nvcc for Windows.
var windowsOptions = []string{"-forward-slash-prefix-opts", "--forward-slash-prefix-opts"}

func (e *Explanation) findUnknownWords() {
	var unknown, unread []string
	for i, arg := range e.command.Args {
		name, _, _ := strings.Cut(arg.Words[0], "=")
		if arg.Is("machine") && arg.Value == "32" {
			name = "-m32"
		}
		switch {
		case oldOptions[name] != "":
			e.find(Note, "%s is from an older nvcc, where it %s", spelled(arg.Words...), oldOptions[name])
		case arg.IsInput() && e.isUnreadable(i):
			unread = append(unread, arg.Value)
		case arg.Option == nil && !arg.IsInput() && !slices.Contains(windowsOptions, name):
			unknown = append(unknown, spelled(arg.Words...))
		}
	}
	if len(unknown) > 0 && !e.command.Has("forward-unknown-to-host-compiler", "forward-unknown-to-host-linker", "forward-unknown-opts") {
		e.find(Note, "nvcc does not list %s, and refuses an option that it does not know; one for the host compiler goes after -Xcompiler", list(distinct(unknown), 5))
	}
	if len(unread) > 0 {
		e.find(Note, "What %s stands for is not known here", list(distinct(unread), 5))
	}
}

func (e *Explanation) findOldArchs() {
	t := e.Targets
	if named := slices.Concat(t.virtual, t.Machine); len(named) > 0 && !t.Default {
		oldest := slices.MinFunc(named, fatbin.Arch.Compare)
		if major := droppedIn(oldest); major != 0 {
			e.find(Note, "CUDA %d and later do not compile for %s", major, described(oldest))
		}
	}
}

func (e *Explanation) findGaps() {
	t := e.Targets
	named := slices.Concat(t.Machine, t.PTX)
	oldest, newest := slices.MinFunc(named, fatbin.Arch.Compare), slices.MaxFunc(named, fatbin.Arch.Compare)
	if !slices.ContainsFunc(t.PTX, func(arch fatbin.Arch) bool { return arch.Suffix == "" }) {
		generic := nameOf("compute", fatbin.Arch{Number: t.virtual[len(t.virtual)-1].Number})
		e.find(Note, "There is no PTX for newer GPUs, so a generation after %s cannot run this code; add -gencode arch=%s,code=%[2]s", newest, generic)
	}
	var gaps []string
	for _, gpu := range commonGPUs {
		if gpu > oldest.Number && gpu < newest.Number && !t.runsOn(gpu) {
			gaps = append(gaps, described(fatbin.Arch{Number: gpu}))
		}
	}
	if len(gaps) > 0 {
		e.find(Note, "Nothing here runs on %s", list(gaps, len(gaps)))
	}
	if len(t.Machine) == 0 {
		e.find(Note, "There is no machine code, so the driver compiles the PTX when the program first loads it")
	}
}
