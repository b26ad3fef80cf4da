package plan

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// Traits is what the host compiler's flags mean for reuse.
type Traits struct {
	// Positional flags put file names or line numbers in the object.
	Positional bool
	// Debug flags write debug information.
	Debug bool
	// Opaque is a flag that reads or writes files of its own, so that the step must always run, in place.
	Opaque string
	// Whole flags cannot go through assembly text.
	Whole bool
	// Native flags depend on this machine's processor.
	Native bool
}

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(patterns, "|") + `)$`)
}

var (
	// unstaged flags change what the preprocessor reads or prints, or what the compiler stops at.
	unstaged = anyOf(`-[CHPSMov]`, `-CC`, `-M[A-Z].*`, `-d[A-Za-z]*[DIMNU][A-Za-z]*`, `-###`, `-I-`, `-remap`, `-wrapper`, `-trigraphs`, `-X.*`, `-Wp,.*`,
		`-(save-temps|traditional|help|version|iprefix|iwith|include-pch|print-|dump|ivfs|working-directory|emit-|rewrite-).*`,
		`-f(syntax-only|preprocessed|directives-only|debug-cpp|pch|input-charset|rewrite-|use-line-directives|minimize-whitespace|keep-system-includes).*`,
		`-f(cxx-|implicit-|builtin-|prebuilt-)?module.*`,
		// gcc has a long name for most options, takes any --x for -fx, and accepts abbreviations.
		`--.*`)
	// staged flags are the exceptions to that.
	staged = anyOf(`-Wp(,-[DU][^,]+)+`, `-emit-llvm`, `-X(linker|assembler)`,
		`--(param|sysroot|std|target|gcc-toolchain|gcc-install-dir|stdlib|rtlib|unwindlib|ld-path|cuda-path|(no-)?system-header-prefix|specs|config|debug|optimize)(=.*)?`,
		`--(coverage|serialize-diagnostics|pedantic(-errors)?|(all|extra|no)-warnings|pipe|shared|static|pie|no-canonical-prefixes|no-default-config|(start|end)-no-unused-arguments)`)
	opaque = anyOf(`--?(coverage|specs.*|serialize-diagnostics)`, `--config.*`, `-aux-info.*`, `-time.*`, `-Q`, `-save-stats.*`, `-mllvm`,
		`-g(split-dwarf.*|record-command-line|embed-source|en-.*)`, `-Xassembler`, `-Wa,([^-].*|-[^-m].*|--[^n].*|.*,.*)`,
		`-f(test-coverage|(cs-|auto-|memory-)?profile|branch-probabilities|coverage|stack-usage|callgraph-info|dump-|deps-|opt-info|save-optimization|optimization-record).*`,
		`-f(time-|.*-report|(pass-)?plugin|xray|vtable-verify|record-|compare-debug|diagnostics-(add|set)-output|diagnostics-format=.*file|.*list=).*`)
	positional = anyOf(`-f(sanitize|lto|contracts|openacc|offload).*`)
	whole      = anyOf(`-flto.*`, `-gstabs.*`, `-fembed-bitcode.*`, `-emit-llvm`, `-f?no-integrated-as`, `-via-file-asm`)
	debug      = anyOf(`-g.*`, `--debug.*`)
	notDebug   = anyOf(`-g(0|z.*|no-.*|cc-.*|en-.*)`)
	native     = anyOf(`-m[a-z-]+=native(\+.*)?`)
)

// TraitsOf judges a host compiler step's flags.
func TraitsOf(step *Step) (Traits, error) { return traitsOf(step.HostFlags()) }

func traitsOf(flags []string) (Traits, error) {
	var traits Traits
	for i, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		switch {
		case i > 0 && slices.Contains([]string{"-Xlinker", "-Xassembler", "-mllvm"}, flags[i-1]):
			continue // it is another program's
		case unstaged.MatchString(flag) && !staged.MatchString(flag):
			return traits, Unsupportedf("host-flag", "%s", flag)
		case opaque.MatchString(flag), strings.HasPrefix(name, "-f") && !strings.HasSuffix(name, "-prefix-map") && isPath(value):
			traits.Opaque = flag
		}
		traits.Debug = traits.Debug || debug.MatchString(flag) && !notDebug.MatchString(flag)
		traits.Native = traits.Native || native.MatchString(flag)
		traits.Positional = traits.Positional || positional.MatchString(flag)
		traits.Whole = traits.Whole || whole.MatchString(flag)
	}
	traits.Positional = traits.Positional || traits.Debug || traits.Opaque != ""
	return traits, nil
}

// Unforeseen returns a flag that the compiler really runs with, and whose traits those that
// it was given lack. A wrapper script or a spec file has added it. It is empty if there is none.
func Unforeseen(given, actual []string) string {
	planned, _ := traitsOf(given)
	for _, flag := range Without(actual, given...) {
		found, err := traitsOf([]string{flag})
		changesReuse := found.Opaque != "" || found.Debug && !planned.Debug || found.Whole && !planned.Whole || found.Positional && !planned.Positional
		if err != nil || found.Native && !planned.Native || changesReuse && planned.Opaque == "" {
			return flag
		}
	}
	return ""
}

// isPath reports whether an option's value looks like a file to read or write.
func isPath(value string) bool {
	info, err := os.Stat(value)
	return strings.Contains(value, "/") || err == nil && !info.IsDir()
}
