package triage

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// flags are a command's options, each of which can go without the others.
type flags []cmdline.Arg

var (
	forwardingOptions = strings.Fields("compiler-options ptxas-options cudafe-options cicc-options nvlink-options fatbin-options linker-options")
	includeOptions    = strings.Fields("include-path system-include pre-include")
	// contextOptions are those that a source usually needs in order to compile at all.
	contextOptions = append(strings.Fields("define-macro undefine-macro std x library library-path "+hostOption), includeOptions...)
	archOptions    = strings.Fields("gpu-architecture gpu-code generate-code")
	// shellWord keeps quoted and escaped spaces within a word, as the shell that nvcc runs does.
	shellWord = regexp.MustCompile(`(?:\\.|"[^"]*"|'[^']*'|\S)+`)
)

func newFlag(words ...string) cmdline.Arg { return cmdline.ParseText(words).Args[0] }

// splitFlag takes a list apart, so that -Xcompiler "-Wall -O2" gives -Xcompiler=-Wall and -Xcompiler=-O2.
func splitFlag(arg cmdline.Arg) flags {
	var parts flags
	items := cmdline.SplitList(arg.Value)
	switch features, isNvcxxList := strings.CutPrefix(arg.Words[0], "-gpu="); {
	case isNvcxxList:
		for feature := range strings.SplitSeq(features, ",") {
			parts = append(parts, newFlag("-gpu="+feature))
		}
	case arg.Is(forwardingOptions...):
		var options []string
		for _, word := range shellWord.FindAllString(strings.Join(items, " "), -1) {
			// A word without a dash is the value of the option before it.
			if last := len(options) - 1; last >= 0 && !startsOption.MatchString(word) {
				options[last] += " " + word
			} else {
				options = append(options, word)
			}
		}
		for _, option := range options {
			parts = append(parts, newFlag("-"+arg.Option.Short+"="+option))
		}
	case len(items) > 1 && arg.Option != nil && arg.Is(includeOptions...):
		for _, item := range items {
			parts = append(parts, newFlag("-"+arg.Option.Short, item))
		}
	default:
		return flags{arg}
	}
	return parts
}

// startsOption knows gcc's options and response files, and MSVC's options.
var startsOption = regexp.MustCompile(`^["']?[-@]|^/[A-Za-z][^/.]*$`)

// forwarded returns the text that a tool gets, and whether it is wrapped in one of nvcc's options.
func forwarded(flag cmdline.Arg) (text string, wrapped bool) {
	if flag.Is(forwardingOptions...) {
		return flag.Value, true
	}
	return spell(flag), false
}

func spell(flag cmdline.Arg) string { return strings.Join(flag.Words, " ") }

func (fs flags) words() []string {
	var words []string
	for _, flag := range fs {
		words = append(words, flag.Words...)
	}
	return words
}

func (fs flags) spelled() []string {
	spelled := []string{}
	for _, flag := range fs {
		spelled = append(spelled, spell(flag))
	}
	return spelled
}

func (fs flags) has(longs ...string) bool { return (&cmdline.Command{Args: fs}).Has(longs...) }

func (fs flags) hostCompiler() string { return (&cmdline.Command{Args: fs}).Value(hostOption) }

func (fs flags) withoutOptions(longs ...string) flags {
	return slices.DeleteFunc(slices.Clone(fs), func(flag cmdline.Arg) bool { return flag.Is(longs...) })
}

// without drops a flag wherever it is spelled the same.
func (fs flags) without(unwanted cmdline.Arg) flags {
	return slices.DeleteFunc(slices.Clone(fs), func(flag cmdline.Arg) bool { return spell(flag) == spell(unwanted) })
}

func (fs flags) plus(words ...string) flags {
	return slices.Concat(fs, flags(cmdline.ParseText(words).Args))
}

// forwardedPath splits a tool's option that may end in a path.
var forwardedPath = regexp.MustCompile(`^(-[ILB] ?|@|-\S+ |-[^= ]+=)(\S+)$`)

// anchored makes relative paths absolute, for a run in another directory.
func (fs flags) anchored() flags {
	fs = slices.Clone(fs)
	for i, flag := range fs {
		if flag.Is(includeOptions...) || flag.Is("library-path", "libdevice-directory", hostOption) {
			if path := anchor(flag.Value); path != flag.Value {
				fs[i] = newFlag("-"+flag.Option.Short, path)
			}
		} else if text, wrapped := forwarded(flag); wrapped {
			if parts := forwardedPath.FindStringSubmatch(text); parts != nil && anchor(parts[2]) != parts[2] {
				fs[i] = newFlag("-" + flag.Option.Short + "=" + parts[1] + anchor(parts[2]))
			}
		}
	}
	return fs
}

// anchor returns the absolute path of something that exists, and other text as it is.
func anchor(path string) string {
	if _, err := os.Stat(path); err != nil || filepath.IsAbs(path) {
		return path
	}
	dir, _ := os.Getwd()
	return dir + string(filepath.Separator) + strings.TrimPrefix(path, "./") // not Abs, which resolves ".." without following links
}
