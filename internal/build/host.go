package build

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/pptext"
	"github.com/kernkiln/kernkiln/internal/remote"
	"github.com/kernkiln/kernkiln/internal/toolchain"
)

// hostCompile is a run of the host compiler on the text that cudafe++ made.
type hostCompile struct {
	*build
	node   *node
	host   *toolchain.Host
	traits plan.Traits
	// flags are the step's own, and cwd is where they hold.
	flags []string
	cwd   string

	text   []byte
	source *sourceText
	// fatbinName is the name by which the stub includes the fatbin, and template stands for it until it exists.
	fatbinName string
	template   []byte
	// included identifies the headers that the text includes, and includedKey finds the entry that says so.
	included    pptext.Sums
	includedKey digest.Digest
	noisyKey    digest.Digest
}

var archMacros = []string{"__CUDA_ARCH__", inputs.ArchList}

func (b *build) compileHost(ctx context.Context, n *node) error {
	traits, _ := plan.TraitsOf(n.Step)
	if traits.Positional {
		b.evidence.tie(b.places()...)
	}
	if traits.Opaque != "" {
		return b.runUncached(ctx, n)
	}
	host, err := b.hostCompiler(ctx, n)
	if err != nil {
		return err
	}
	port := n.Read(".cudafe1.cpp")
	h := &hostCompile{build: b, node: n, host: host, traits: traits, flags: n.HostFlags(), source: b.artifact(port.File.By.Read(".ii")).source}
	h.fatbinName = plan.After(n.Read(".stub.c").File.By.Args, "--include_file_name")
	if b.paths.trimming {
		// From the root, the compiler finds the lines that its diagnostics quote.
		h.flags, h.cwd = append(b.paths.anchored(h.flags), b.paths.prefixMaps()...), b.paths.root
	}
	if h.text, err = os.ReadFile(b.artifact(port).path); err != nil {
		return workError(err)
	}
	if h.template, err = b.fatbinTemplate(ctx, n); err != nil {
		return err
	}
	a := &action{tool: &host.Tool, args: b.collapse(slices.Concat(h.flags, n.Args[len(n.Args)-3:])), reads: b.readsOf(n), run: h.run, quotes: h.quoted}
	a.placeFree, a.volatile = h.source.placeFree && !traits.Positional, readsFilesInAssembly(h.text)
	a.reads[port.Name] = pptext.SumHost(h.text, b.pinned(h.source))
	stubPort := n.Read(".stub.c")
	stub, err := os.ReadFile(b.artifact(stubPort).path)
	if err != nil {
		return workError(err)
	}
	a.reads[stubPort.Name] = pptext.SumStub(stub, b.pinned(h.source))
	if h.included, err = h.includedSums(ctx, a, pptext.Directives(stub)); err != nil {
		return err
	}
	a.reads["the headers that the host text includes"] = h.included
	if traits.Positional || host.IsClang {
		a.args = append(a.args, b.valuesOf(b.places())...)
	}
	if !traits.Positional && !slices.ContainsFunc(archMacros, func(macro string) bool { return contains(h.text, macro) || contains(stub, macro) }) {
		// What these do to the included headers is in their sums, so a new architecture need not reach this step.
		a.args = slices.DeleteFunc(a.args, isArchFlag)
	}
	if a.volatile {
		b.evidence.distrust("its assembly code reads a file")
	}
	err = b.reuse(ctx, n, a)
	if err == nil && n.record.Origin == journal.Cached && b.nodeOf(port.File.By).record.Origin == journal.Ran {
		b.upkeep.Go(h.prepareForHostEdit)
	}
	n.stderr = b.paths.untrim(n.stderr)
	return err
}

func isArchFlag(arg string) bool {
	name, _, _ := strings.Cut(strings.TrimPrefix(arg, "-D"), "=")
	return slices.Contains(archMacros, name)
}

func (h *hostCompile) run(ctx context.Context, dir string) (output, error) {
	n := h.node
	if n.Read(".fatbin.c").File == nil {
		if err := rewrite(dir+h.fatbinName, h.template); err != nil {
			return output{}, err
		}
	}
	mode := "-c"
	if slices.Contains(n.Args, "-S") {
		mode = "-S"
	}
	args := slices.Concat(h.flags, []string{mode}, plan.Place(n.Args[len(n.Args)-3:], dir))
	if h.traits.Debug {
		args = append(args, "-fdebug-prefix-map="+dir+"="+stableDir)
	}
	if h.traits.Whole && !h.host.IsClang && !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-frandom-seed") }) {
		args = append(args, "-frandom-seed="+h.artifact(n.Read(".stub.c")).digest.String()) // LTO names its sections at random
	}
	c := command{path: h.host.Path, name: n.Program, args: args, cwd: h.cwd}
	out, err := h.runSoonest(ctx, dir, c)
	out.stdout, out.stderr = strings.ReplaceAll(out.stdout, dir, ""), strings.ReplaceAll(out.stderr, dir, "")
	if target := dir + n.Writes[0].Name; err == nil && out.Status == 0 && mode == "-S" {
		// Sanitizers record the name of the compiler's input.
		if text, _ := os.ReadFile(target); contains(text, dir) {
			err = rewrite(target, bytes.ReplaceAll(text, []byte(dir), []byte(stableDir)))
		}
	}
	return out, err
}

// runSoonest prefers a worker in a clean build, which is short of local cores, and a precompiled prefix after an edit.
func (h *hostCompile) runSoonest(ctx context.Context, dir string, c command) (output, error) {
	stage := sync.OnceValue(func() *remote.Stage { return h.hostStage(ctx, dir) })
	if _, edited := h.history.Steps[h.node.id()]; edited || stage() == nil {
		if out, done, err := h.runPrecompiled(ctx, dir, c); done || err != nil {
			return out, err
		}
	}
	out, err := h.executeAnywhere(ctx, h.node, c, stage())
	h.noteSilence(out)
	return out, err
}

// quoted records the sources that a diagnostic names, because the compiler quotes their lines, comments and all.
func (h *hostCompile) quoted(out output) (*inputs.Set, error) {
	recorder := h.Call.World.Record(h.Call.Began)
	paths := []string{h.plan.Sources[h.node.Source]}
	for _, header := range h.source.Headers {
		paths = append(paths, header.Path)
	}
	for _, path := range paths {
		if strings.Contains(out.stderr, h.paths.trim(path)+":") {
			recorder.File(path)
		}
	}
	return recorder.Set()
}
