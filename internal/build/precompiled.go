package build

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/pch"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

// worthPrecompiling is how many more bytes of text a new header must cover than the best one so far.
const worthPrecompiling = 256 << 10

// runPrecompiled compiles the host text after a precompiled prefix, if there is one, and orders
// one for a prefix that recurs. It gives up on any diagnostic, so that those are always a whole run's.
func (h *hostCompile) runPrecompiled(ctx context.Context, dir string, c command) (out output, done bool, err error) {
	n := h.node
	forcesInclude := slices.ContainsFunc(h.flags, func(flag string) bool {
		return strings.HasPrefix(flag, "-include") || strings.HasPrefix(flag, "-imacros")
	})
	if !h.mayUseBackground() || h.host.IsClang || h.host.Inputs == nil || !filepath.IsAbs(h.host.Path) ||
		h.traits.Positional || h.included == (pptext.Sums{}) || forcesInclude || h.history.Steps[n.id()].Noisy {
		return out, false, nil
	}
	_, flags := plan.Extract(h.flags, "-x")
	family := h.family("precompiled", &h.host.Tool, h.collapse(flags)).AddDigest(h.included.Tokens).Sum()
	// Where the last attempt was lost to a warning, the next source of the project will have one too.
	h.noisyKey = digest.NewKey("noisy").AddDigest(family).Sum()
	if noisy, _ := h.Call.Cache.Store.Get(h.noisyKey); len(noisy) > 0 {
		return out, false, nil
	}
	keyOf := func(prefix pptext.Prefix) digest.Digest {
		return digest.NewKey("precompiled").AddDigest(family).AddDigest(prefix.Digest).Sum()
	}
	prefixes := pptext.Prefixes(h.text, h.source.HostCuts(h.text, h.paths.trim))
	header, input := dir+ownPrefix+"prefix.h", n.Read(".cudafe1.cpp")
	var best pptext.Prefix
	for _, prefix := range slices.Backward(prefixes) {
		if h.Call.Cache.Store.LinkPlain(keyOf(prefix), header+".gch") {
			best = prefix
			break
		}
	}
	if recurring, shared := h.recurring(family, prefixes, n); recurring.Length >= best.Length+worthPrecompiling {
		if _, ok := pch.Body(h.text, recurring.Length); ok {
			config := h.Call.Config
			pch.Start(pch.Order{
				CacheDir: config.Dir, MaxSize: config.MaxSize, Key: keyOf(recurring), Length: recurring.Length,
				Path: h.host.Path, Args: append([]string{h.host.Path}, flags...), Urgent: shared,
				Cwd: h.Call.Cwd, Anchors: h.Call.World.Anchors, IncludedKey: h.includedKey, Included: h.included.Tokens,
			}, h.Call.Cache.Store, h.artifact(input).path, h.env)
		}
	}
	body, ok := pch.Body(h.text, best.Length)
	if best.Length == 0 || !ok {
		return out, false, nil
	}
	// gcc reads the header itself only if it rejects the precompiled one.
	if err := errors.Join(rewrite(header, []byte("#error\n")), rewrite(dir+input.Name, body)); err != nil {
		return out, false, err
	}
	c.args = append([]string{"-include", header}, c.args...)
	out, err = h.execute(ctx, n, c)
	if err != nil || out.Ended != 0 || out.Status == 0 && out.silent() {
		n.record.Shortcut = "precompiled prefix"
		return out, true, err
	}
	return out, false, rewrite(dir+input.Name, h.text)
}

// noteNoise remembers whether a whole run that succeeded printed anything.
func (h *hostCompile) noteNoise(out output) {
	if h.noisyKey != (digest.Digest{}) && out.Status == 0 {
		h.Call.Cache.Store.Put(h.noisyKey, []byte(out.stderr[:min(len(out.stderr), 1)]))
	}
}
