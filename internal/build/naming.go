package build

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/plan"
)

// neutralSource stands for the source's name wherever that cannot reach the output, so that sources share their snapshots.
const neutralSource = "kernkiln-source.cu"

// recording is how much of the source's whereabouts a front end's output keeps for the object.
type recording int

const (
	nothing recording = iota
	// lines are the file and line of each token, which the text's own markers give.
	lines
	// sourceName is also the name that the front end was started with.
	sourceName
)

const showSource = "-show-src"

func (b *build) recordedBy(step *plan.Step) recording {
	has := func(test func(string) bool) bool {
		return step.Kind == plan.Cicc && slices.ContainsFunc(step.Args, test)
	}
	switch {
	case has(namesSource):
		return sourceName
	case has(func(arg string) bool { return strings.HasPrefix(arg, "-") && hasSuffix(arg, "line-info", "lineinfo") }):
		return lines
	case step.Kind != plan.Cudafe || !b.hostTraits(step.Source).Positional:
		return nothing
	case strings.ContainsFunc(b.paths.trim(b.plan.Sources[step.Source]), needsEscape):
		return sourceName // only cudafe++ knows how it would spell that
	}
	return lines
}

// namesSource is true of cicc's options for debug information, and of LTO IR and OptiX IR, which always hold some.
func namesSource(arg string) bool {
	return arg == "-g" || arg == "--debug_mode" || arg == showSource || strings.HasPrefix(arg, "-") && hasSuffix(arg, "lto", "optix-ir") || strings.Contains(arg, "sanitize")
}

func needsEscape(c rune) bool { return c < ' ' || c > '~' || strings.ContainsRune(`"\'?`, c) }

// hostTraits are those of the step that compiles a source's host text, if there is one.
func (b *build) hostTraits(source int) plan.Traits {
	for _, step := range b.plan.Steps {
		if step.Kind == plan.Host && step.Source == source {
			traits, _ := plan.TraitsOf(step)
			return traits
		}
	}
	return plan.Traits{}
}

// restoreName makes an output with lines what the source's own name would have given. That name is only in the host text's first line.
func (f *frontEnd) restoreName(data []byte) ([]byte, error) {
	rest, marked := bytes.CutPrefix(data, []byte(`# 1 "`+neutralSource+"\"\n"))
	if contains(rest, neutralSource) {
		return nil, plan.Unsupportedf("unknown-output", "%s records the source's name where none is known to", f.node.Label())
	} else if !marked {
		return data, nil
	}
	return append([]byte(`# 1 "`+f.paths.trim(f.plan.Sources[f.node.Source])+"\"\n"), rest...), nil
}
