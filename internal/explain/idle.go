package explain

import (
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// idleRules name the options that change nothing, when, and why. The tests hold each against nvcc's dry run.
var idleRules = []struct {
	options []string
	when    func(*Explanation) bool
	why     string
}{
	{[]string{"keep-dir"}, func(e *Explanation) bool { return !e.command.Keeps() },
		"without --keep, no intermediate file is kept"},
	{[]string{"maxrregcount"}, func(e *Explanation) bool { return e.command.Value("maxrregcount") == "0" },
		"0 means no limit, which is the default"},
	{[]string{"cudart", "linker-options", "no-device-link"}, func(e *Explanation) bool {
		return !e.linksProgram() && (e.phase != "device-link" || !e.command.Has("no-device-link"))
	},
		"no program or shared library is linked"},
	{[]string{"library", "library-path", "cudadevrt", "nvlink-options", "shared"}, func(e *Explanation) bool { return !e.linksDevice() },
		"nothing is linked"},
	{[]string{"archive-options", "archiver-binary"}, func(e *Explanation) bool { return e.phase != "lib" },
		"only -lib makes an archive"},
	{[]string{"run-args"}, func(e *Explanation) bool { return !e.command.Has("run") },
		"only -run runs the program"},
	{[]string{"ptxas-options"}, func(e *Explanation) bool {
		// ptxas still checks PTX from compute_90 on.
		checked := e.Targets.Open != "" && !e.Targets.Default || slices.ContainsFunc(e.Targets.virtual, func(arch fatbin.Arch) bool { return arch.Number >= 90 })
		return e.stopsAt(frontPhases...) && !checked || e.stopsAt(textPhases...)
	}, "the compile stops before ptxas"},
	{[]string{"fatbin-options", "no-compress", "compress-mode"}, func(e *Explanation) bool {
		return e.stopsAt(frontPhases...) || e.stopsAt(textPhases...) || e.stopsAt("cubin")
	},
		"no fatbin is made"},
	{[]string{
		"device-debug", "generate-line-info", "maxrregcount", "resource-usage", "use_fast_math", "ftz", "prec-div", "prec-sqrt", "fmad",
		"ptxas-options", "cudafe-options", "extended-lambda", "expt-extended-lambda", "expt-relaxed-constexpr",
	}, func(e *Explanation) bool {
		return e.stopsAt(objectPhases...) && e.hasInput(hostCode) && !e.hasInput(cuda, ptx, cubin, "")
	},
		"the source goes straight to the host compiler; -x cu compiles it as CUDA"},
	{[]string{"use_fast_math", "ftz", "prec-div", "prec-sqrt", "pre-include"}, func(e *Explanation) bool {
		return e.linksDevice() && e.hasInput(object) && !e.hasInput(cuda, hostCode, ptx, cubin, "") && !e.optimizesAtLink()
	}, "the inputs are compiled already"},
	{[]string{"generate-dependency-targets", "dependency-target-name"}, func(e *Explanation) bool { return !e.writesDependencies() && !e.command.Has(textPhases[1:]...) },
		"no dependency file is written"},
	{[]string{"output-directory"}, func(e *Explanation) bool {
		return e.command.Has("output-file") && !e.writesDependencies() && !e.stopsAt(textPhases...) && !e.command.Keeps() && !e.command.Has("objdir-as-tempdir")
	}, "-o gives the whole path"},
	{[]string{"objdir-as-tempdir"}, func(e *Explanation) bool { return !e.command.Has(objectPhases...) },
		"it works only with -c, -dc or -dw"},
	{[]string{"dopt"}, func(e *Explanation) bool { return !e.command.Has("device-debug") },
		"without -G, device code is optimized anyway"},
	{[]string{"use-local-env", "force-cl-env-setup"}, func(e *Explanation) bool { return !e.invocation.Windows && e.invocation.Local },
		"it is for cl.exe on Windows"},
}

// plainPhases are the phase options that do nothing else, unlike -dc, -dlink and -run.
var plainPhases = []string{"compile", "cuda", "ptx", "cubin", "fatbin", "lib", "link"}

func (e *Explanation) findIdleFlags() {
	// An options file that could not be read may hold --keep, or another phase.
	if e.query != "" || e.command.Has("options-file") {
		return
	}
	args := e.command.Args
	reasons := make([]string, len(args))
	last, uses := map[*cmdline.Option]int{}, map[string][]int{}
	for i, arg := range args {
		if arg.Option != nil {
			last[arg.Option], uses[arg.Option.Long] = i, append(uses[arg.Option.Long], i)
		}
	}
	for _, rule := range idleRules {
		if slices.ContainsFunc(rule.options, func(long string) bool { return uses[long] != nil }) && rule.when(e) {
			for _, long := range rule.options {
				for _, i := range uses[long] {
					reasons[i] = rule.why
				}
			}
		}
	}
	stop := e.flag(e.phase)
	groups := map[[2]string]int{}
	for i, arg := range args {
		name := arg.Words[0]
		switch {
		case arg.Option == nil:
			continue
		case reasons[i] != "":
			name = optionName(arg)
		case arg.Option.Form == cmdline.Single && args[last[arg.Option]].Value != arg.Value:
			name, reasons[i] = spelled(arg.Words...), "the later "+spelled(args[last[arg.Option]].Words...)+" replaces it"
		case arg.Is(plainPhases...) && !arg.Is(e.phase) && !e.links && (!arg.Is("compile") || !e.stopsAt(objectPhases...)):
			reasons[i] = stop + " says where nvcc stops"
		default:
			continue
		}
		key := [2]string{name, reasons[i]}
		if at, seen := groups[key]; seen {
			e.Findings[at].args = append(e.Findings[at].args, i)
			continue
		}
		groups[key] = len(e.Findings)
		e.Findings = append(e.Findings, Finding{Kind: NoEffect, Option: name, Text: name + " has no effect: " + reasons[i] + ".", why: reasons[i], args: []int{i}})
	}
}

// optionName is an option as it was spelled, without its value.
func optionName(arg cmdline.Arg) string {
	if strings.HasPrefix(arg.Words[0], "--") {
		return "--" + arg.Option.Long
	}
	return "-" + arg.Option.Short
}
