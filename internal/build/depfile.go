package build

import (
	"cmp"
	"strings"

	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// listDependencies writes the rule that nvcc would: the headers of all passes, in the order met.
func (b *build) listDependencies(n *node) error {
	command, source := b.Call.Command, b.plan.Sources[n.Source]
	withSystem := !command.Has("generate-nonsystem-dependencies-with-compile")
	escape := func(path string) string { return strings.ReplaceAll(path, " ", `\ `) }
	paths, listed := []string{escape(source)}, map[string]bool{source: true}
	for _, port := range n.Reads {
		for _, header := range b.artifact(port).source.Headers {
			if !listed[header.Path] && (withSystem || !header.System) {
				paths, listed[header.Path] = append(paths, escape(header.Path)), true
			}
		}
	}
	target := command.Value("dependency-target-name")
	if target == "" {
		b.evidence.tie(call.AtOutput)
	}
	target = command.InOutputDirectory(cmp.Or(target, command.Value("output-file"), cmdline.Stem(source)+".o"))
	rule := target + " : " + strings.Join(paths, " \\\n    ") + "\n"
	if command.Has("generate-dependency-targets") && len(paths) > 1 {
		rule += "\n" + strings.Join(paths[1:], ":\n\n") + ":\n"
	}
	return b.writeOwn(n, []byte(rule))
}
