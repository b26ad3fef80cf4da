package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/fatbin"
)

// Archs selects architectures. An empty list selects all, and sm_90 also selects sm_90a.
type Archs []fatbin.Arch

// ParseArchs reads names, each of which may be a list like CMake's or PyTorch's.
func ParseArchs(texts []string) (Archs, error) {
	var archs Archs
	for text := range strings.FieldsFuncSeq(strings.Join(texts, ","), func(r rune) bool { return strings.ContainsRune(",; ", r) }) {
		arch, err := fatbin.ParseArch(text)
		if err != nil {
			return nil, err
		}
		archs = append(archs, arch)
	}
	return archs, nil
}

// Match reports whether the architecture is selected.
func (a Archs) Match(arch fatbin.Arch) bool {
	return len(a) == 0 || slices.Contains(a, arch) || slices.Contains(a, fatbin.Arch{Number: arch.Number})
}

// Pattern matches text that contains it, as it stands or as a regular expression,
// so that a pasted name such as scale<float>(float*) finds itself. The empty one matches all.
type Pattern struct {
	text       string
	expression *regexp.Regexp
}

// NewPattern returns the pattern for text.
func NewPattern(text string) Pattern {
	pattern := Pattern{text: strings.TrimSpace(text)}
	if regexp.QuoteMeta(pattern.text) != pattern.text {
		pattern.expression, _ = regexp.Compile(pattern.text) // what is no expression is plain text
	}
	return pattern
}

func (p Pattern) String() string { return p.text }

// Match reports whether text contains the pattern.
func (p Pattern) Match(text string) bool {
	return strings.Contains(text, p.text) || p.expression != nil && p.expression.MatchString(text)
}

// MatchKernel tries each form of the kernel's name.
func (p Pattern) MatchKernel(k *Kernel) bool {
	return p.Match(k.Name) || p.Match(k.Mangled) || p.expression != nil && p.Match(k.ShortName())
}

var conditionSyntax = regexp.MustCompile(`^\s*([\w-]+)\s*(<=|>=|!=|==?|<|>)\s*(\d+(?:\.\d+)?)%?\s*$`)

// ParseCondition reads a test such as "registers > 64". An unknown figure passes none.
func ParseCondition(text string) (func(*Kernel) bool, error) {
	match := conditionSyntax.FindStringSubmatch(text)
	if match == nil {
		return nil, fmt.Errorf("%q is not a condition such as 'registers>64'; a shell needs it quoted", text)
	}
	metric, err := FindMetric(match[1])
	if err != nil {
		return nil, err
	}
	operator := strings.Replace(match[2], "!=", "<>", 1)
	bound, err := strconv.ParseFloat(match[3], 64)
	return func(k *Kernel) bool {
		value, ok := metric.Of(k)
		return ok && strings.IndexByte(operator, "<=>"[1+cmp.Compare(value, bound)]) >= 0
	}, err
}

// Keep drops the kernels that fail the test.
func (r *Report) Keep(test func(*Kernel) bool) {
	r.Kernels = slices.DeleteFunc(r.Kernels, func(k *Kernel) bool { return !test(k) })
}
