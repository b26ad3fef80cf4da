package build

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/plan"
)

var notInSymbol = regexp.MustCompile(`[^A-Za-z0-9]`)

const maxNameInID = 48

// nameModule writes the id that makes an object's private symbols unique in a link. It has
// the shape of nvcc's. Like nvcc's it rests on the path and the external functions, so that
// it outlasts edits; but the path is the one within the project, and no process id is used.
func (b *build) nameModule(n *node) error {
	input := b.artifact(n.Read(".ii"))
	text, err := input.loadText()
	if err != nil {
		return err
	}
	path := b.plan.Sources[n.Source]
	macros, _ := plan.Extract(n.Read(".ii").File.By.Args, "-D", "-U")
	macros = slices.DeleteFunc(macros, func(macro string) bool { return strings.HasPrefix(macro, "__CUDA_ARCH") })
	place := digest.NewKey("module").Add(b.Call.World.Anchors.Collapse(anchor.Absolute(b.Call.Cwd, path))).Add(b.collapse(macros)...)

	external := text.ExternalFunctions()
	content := digest.NewKey("module").Add(external...)
	if len(external) == 0 && (b.Call.Command.Relocatable() || text.HasUnnamedNamespace()) {
		// Nothing keeps two such objects from being linked together, so all that can differ is used.
		apart := []string{call.AtOutput}
		if !b.Call.Root.Marked && !b.paths.trimming {
			apart = append(apart, call.AtCwd)
		}
		content.AddDigest(input.source.sums.Tokens).Add(b.Call.Place(), fmt.Sprint(n.Source), b.collapse([]string{b.Call.Command.Value("output-directory")})[0]).Add(b.valuesOf(apart)...)
		b.evidence.tie(apart...)
	}
	name := notInSymbol.ReplaceAllString(filepath.Base(path), "_")
	name = name[max(0, len(name)-maxNameInID):]
	first, second := place.Sum(), content.AddDigest(place.Sum()).Sum()
	return b.writeOwn(n, fmt.Appendf(nil, "_%x_%d_%s_%x", first[:4], len(name), name, second[:4]))
}

// writeOwn gives a step that runs no program its one output.
func (b *build) writeOwn(n *node, data []byte) error {
	dir, err := b.stepDir()
	if err != nil {
		return err
	}
	port := n.Writes[0]
	b.artifacts.Store(port.File, &artifact{path: dir + port.Name, digest: digest.Of(data)})
	return rewrite(dir+port.Name, data)
}
