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

var (
	// unstaged flags change what the preprocessor prints, or what the compiler stops at.
	unstaged = regexp.MustCompile(`^(-[CHPSMv]|-CC|-M[A-Z]+.*|-d[DIMNU]+|-###|-I-|-remap|-wrapper|-Xclang|-Xpreprocessor|--?(save-temps|traditional|help|version|verbose).*|` +
		`-Wp,[^-].*|-Wp,-[^DU].*|-Wp,.*,.*|-(iprefix|iwith|include-pch|print-|dump|ivfs).*|--(include|imacros).*|` +
		`-f(syntax-only|preprocessed|directives-only|debug-cpp|module|pch|input-charset|rewrite-|use-line-directives|minimize-whitespace).*|-trigraphs)$`)
	opaque = regexp.MustCompile(`^(--?coverage|-gsplit-dwarf.*|-grecord-command-line|--?specs.*|--config.*|--serialize-diagnostics|-aux-info|-mllvm|-Xassembler|-Wa,[^-].*|-Wa,-[^-m].*|-Wa,--[^n].*|-Wa,.*,.*|` +
		`-f(test-coverage|profile|cs-profile|auto-profile|branch-probabilities|coverage|stack-usage|callgraph-info|dump-|opt-info|save-optimization|optimization-record|time-|mem-report|` +
		`plugin|pass-plugin|xray|vtable-verify|record-|compare-debug|diagnostics-(add|set)-output|diagnostics-format=.*file|.*list=).*)$`)
	positional = regexp.MustCompile(`^-f(sanitize|lto|contracts|openacc|offload)`)
	whole      = regexp.MustCompile(`^(-flto|-gstabs|-fembed-bitcode|-emit-llvm|-fno-integrated-as|-no-integrated-as)`)
	debug      = regexp.MustCompile(`^(-g[1-3]?|--debug|-g(gdb|lldb|dwarf|line|mlt|stabs|btf|ctf|full).*)$`)
)

// TraitsOf judges a host compiler step's flags.
func TraitsOf(step *Step) (Traits, error) {
	var traits Traits
	flags := step.HostFlags()
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		switch {
		case unstaged.MatchString(flag) || flag == "-o":
			return traits, Unsupportedf("host-flag", "%s", flag)
		case opaque.MatchString(flag), strings.HasPrefix(name, "-f") && !strings.HasSuffix(name, "-prefix-map") && isPath(value):
			traits.Opaque = flag
		case debug.MatchString(flag):
			traits.Debug = true
		case value == "native" && strings.HasPrefix(name, "-m"):
			traits.Native = true
		}
		traits.Positional = traits.Positional || positional.MatchString(flag)
		traits.Whole = traits.Whole || whole.MatchString(flag)
	}
	traits.Positional = traits.Positional || traits.Debug || traits.Opaque != ""
	return traits, nil
}

// isPath reports whether an option's value looks like a file to read or write.
func isPath(value string) bool {
	info, err := os.Stat(value)
	return strings.Contains(value, "/") || err == nil && !info.IsDir()
}

const maxResponseFiles = 2000 // gcc's own limit

// expandResponseFiles puts the words of each @file in its place, by gcc's rules.
func (p *Plan) expandResponseFiles(args []string) ([]string, error) {
	count := 0
	for i := 0; i < len(args); i++ {
		path, ok := strings.CutPrefix(args[i], "@")
		if !ok {
			continue
		}
		info, err := os.Stat(path)
		if count++; err != nil || !info.Mode().IsRegular() || count > maxResponseFiles {
			return nil, Unsupportedf("host-flag", "%s cannot be read", args[i])
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, Unsupportedf("host-flag", "%v", err)
		}
		if !slices.Contains(p.ResponseFiles, path) {
			p.ResponseFiles = append(p.ResponseFiles, path)
		}
		args = slices.Replace(args, i, i+1, splitResponseFile(string(text))...)
		i--
	}
	return args, nil
}

func splitResponseFile(text string) []string {
	var words []string
	var word []byte
	var quote byte
	inWord := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			word, inWord = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, inWord = c, true
		case quote == 0 && strings.IndexByte(" \t\r\n\v\f", c) >= 0:
			if inWord {
				words, word, inWord = append(words, string(word)), word[:0], false
			}
		default:
			word, inWord = append(word, c), true
		}
	}
	if inWord {
		words = append(words, string(word))
	}
	return words
}
