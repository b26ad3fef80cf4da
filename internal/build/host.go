package build

import (
	"bytes"
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/cpp"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/pptext"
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

var archMacros = []string{"__CUDA_ARCH__", "__CUDA_ARCH_LIST__"}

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
	a.reads[stubPort.Name] = pptext.SumHost(stub, b.pinned(h.source))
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
	n.stderr = b.paths.untrim(n.stderr)
	return err
}

func isArchFlag(arg string) bool {
	name, _, _ := strings.Cut(strings.TrimPrefix(arg, "-D"), "=")
	return slices.Contains(archMacros, name)
}

var fileInAssembly = regexp.MustCompile(`(?i)^\.(incbin|include)(\s|\\|")`)

func readsFilesInAssembly(text []byte) bool {
	for _, start := range []string{".inc", ".INC"} {
		for rest := text; ; rest = rest[1:] {
			at := bytes.Index(rest, []byte(start))
			if at < 0 {
				break
			}
			before := text[:len(text)-len(rest)+at]
			rest = rest[at:]
			isMember := len(cpp.LastIdentifier(before)) > 0 && !bytes.HasSuffix(before[:len(before)-1], []byte(`\`))
			if !isMember && fileInAssembly.Match(rest) {
				return true
			}
		}
	}
	return false
}

// includedSums identifies the headers that the host text and the stub include, with the macros
// that they define. Only the directives of the two are preprocessed, which most sources share.
func (h *hostCompile) includedSums(ctx context.Context, a *action, stubDirectives []byte) (pptext.Sums, error) {
	stub, directives := h.node.Read(".stub.c"), pptext.Directives(h.text)
	key := h.family("host includes", &h.host.Tool, h.collapse(h.flags)).Add(string(directives), string(h.template), h.fatbinName, stub.Name, string(stubDirectives)).Sum()
	h.includedKey = key
	if entry, ok := h.Call.Cache.Get(key); ok && len(entry.Note) == 2*len(key) {
		h.evidence.observe(entry.Inputs, "")
		return pptext.Sums{Tokens: digest.Digest([]byte(entry.Note)), Exact: digest.Digest([]byte(entry.Note[len(key):]))}, nil
	}
	dir, err := h.stepDir()
	input := dir + ownPrefix + "directives.cpp"
	if err == nil {
		err = errors.Join(rewrite(dir+h.fatbinName, h.template), rewrite(dir+stub.Name, stubDirectives), rewrite(input, directives))
	}
	if err != nil {
		return pptext.Sums{}, err
	}
	p := &pass{node: h.node, host: h.host, dir: dir}
	text, out, err := h.runPreprocessor(ctx, p, command{args: append(slices.Clone(h.flags), "-dD", "-w"), cwd: h.cwd, minor: true}, input)
	if err != nil {
		return pptext.Sums{}, err
	} else if out.Ended != 0 {
		return pptext.Sums{}, out.failure()
	} else if out.Status != 0 {
		a.volatile = true // the compile itself will say what is wrong
		return pptext.Sums{}, nil
	}
	var kept []byte
	for line := range bytes.Lines(text) {
		if macro, defines := bytes.CutPrefix(line, []byte("#define __CUDA_ARCH")); !defines || !bytes.HasPrefix(macro, []byte("__ ")) && !bytes.HasPrefix(macro, []byte("_LIST__ ")) {
			kept = append(kept, line...)
		}
	}
	sums := pptext.Sum([]byte(h.Call.World.Anchors.Collapse(strings.ReplaceAll(string(kept), dir, ""))), nil)
	h.upkeep.Go(func() {
		headers := slices.DeleteFunc(pptext.Paths(text), func(path string) bool { return strings.HasPrefix(path, dir) })
		own := inputs.Scan(slices.Concat(directives, stubDirectives, h.template))
		own.Lookups = slices.DeleteFunc(own.Lookups, func(l inputs.Lookup) bool { return l.Name == stub.Name || l.Name == h.fatbinName })
		if set, _ := h.recordIncludes(p, headers, nil, own, optionsAsSource(h.flags)); set != nil && h.host.Inputs != nil {
			h.Call.Cache.Put(&cache.Entry{Inputs: set, Note: string(sums.Tokens[:]) + string(sums.Exact[:])}, key)
		}
	})
	return sums, nil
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
	out, done, err := h.runPrecompiled(ctx, dir, c)
	if !done && err == nil {
		out, err = h.execute(ctx, n, c)
		h.noteNoise(out)
	}
	out.stdout, out.stderr = strings.ReplaceAll(out.stdout, dir, ""), strings.ReplaceAll(out.stderr, dir, "")
	if target := dir + n.Writes[0].Name; err == nil && out.Status == 0 && mode == "-S" {
		// Sanitizers record the name of the compiler's input.
		if text, _ := os.ReadFile(target); contains(text, dir) {
			err = rewrite(target, bytes.ReplaceAll(text, []byte(dir), []byte(stableDir)))
		}
	}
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
