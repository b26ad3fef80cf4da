package build

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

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
