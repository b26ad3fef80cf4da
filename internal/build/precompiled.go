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

const (
	// worthPrecompiling is how many more bytes of text a new header must cover than the best one so far.
	worthPrecompiling = 256 << 10
	// costOfPrecompiling is how many times as long it takes to precompile a text as to compile it.
	costOfPrecompiling = 2
)

// precompiling is what a host compile could share with others. A nil one is for a compile that can share nothing.
type precompiling struct {
	*hostCompile
	flags    []string
	family   digest.Digest
	prefixes []pptext.Prefix
}

func (h *hostCompile) precompiling() *precompiling {
	forcesInclude := slices.ContainsFunc(h.flags, func(flag string) bool {
		return strings.HasPrefix(flag, "-include") || strings.HasPrefix(flag, "-imacros")
	})
	if !h.mayUseBackground() || h.host.IsClang || h.host.Inputs == nil || !filepath.IsAbs(h.host.Path) ||
		h.traits.Positional || h.included == (pptext.Sums{}) || forcesInclude {
		return nil
	}
	_, flags := plan.Extract(h.flags, "-x")
	family := h.family("precompiled", &h.host.Tool, h.collapse(flags)).AddDigest(h.included.Tokens).Sum()
	// Where the last attempt was lost to a warning about a header, the next source of the project will have one too.
	h.noisyKey = digest.NewKey("noisy").AddDigest(family).Sum()
	if noisy, _ := h.Call.Cache.Store.Get(h.noisyKey); len(noisy) > 0 {
		return nil
	}
	return &precompiling{h, flags, family, pptext.Prefixes(h.text, h.source.HostCuts(h.text, h.paths.trim))}
}

func (p *precompiling) keyOf(prefix pptext.Prefix) digest.Digest {
	return digest.NewKey("precompiled").AddDigest(p.family).AddDigest(prefix.Digest).Sum()
}

// longest returns the longest prefix whose header is had, and orders one for a much longer prefix that recurs.
func (p *precompiling) longest(had func(key digest.Digest) bool) (best pptext.Prefix) {
	if p == nil {
		return best
	}
	for _, prefix := range slices.Backward(p.prefixes) {
		if had(p.keyOf(prefix)) {
			best = prefix
			break
		}
	}
	recurring := p.recurring(p.family, p.prefixes, p.node, func(met recurrence) bool {
		// In a build, the job takes a core from other sources. It waits until doing without has cost as much.
		gain := met.Length - best.Length
		return gain >= worthPrecompiling && (!met.shared || met.times*gain >= costOfPrecompiling*met.Length)
	})
	if recurring.Length == 0 {
		return best
	}
	if _, ok := pch.Body(p.text, recurring.Length); ok {
		config := p.Call.Config
		pch.Start(pch.Order{
			CacheDir: config.Dir, MaxSize: config.MaxSize, Key: p.keyOf(recurring.Prefix), Length: recurring.Length,
			Path: p.host.Path, Args: append([]string{p.host.Path}, p.flags...), Urgent: recurring.shared,
			Cwd: p.Call.Cwd, Anchors: p.Call.World.Anchors, IncludedKey: p.includedKey, Included: p.included.Tokens,
		}, p.Call.Cache.Store, p.artifact(p.node.Read(".cudafe1.cpp")).path, p.env)
	}
	return best
}

// prepareForHostEdit is for an edit that did not reach the host compile. The next one may.
func (h *hostCompile) prepareForHostEdit() {
	h.precompiling().longest(func(key digest.Digest) bool { return !h.Call.Cache.Store.Used(key).IsZero() })
}

// runPrecompiled compiles the host text after a precompiled prefix, if there is one. It gives up on
// an error, and on a warning that names a file of the prefix, whose pragmas gcc has forgotten.
func (h *hostCompile) runPrecompiled(ctx context.Context, dir string, c command) (out output, done bool, err error) {
	n := h.node
	header, input := dir+ownPrefix+"prefix.h", n.Read(".cudafe1.cpp")
	best := h.precompiling().longest(func(key digest.Digest) bool { return h.Call.Cache.Store.LinkPlain(key, header+".gch") })
	if best.Length == 0 {
		return out, false, nil
	}
	body, ok := pch.Body(h.text, best.Length)
	if !ok {
		return out, false, nil
	}
	// gcc reads the header itself only if it rejects the precompiled one.
	if err := errors.Join(rewrite(header, []byte("#error\n")), rewrite(dir+input.Name, body)); err != nil {
		return out, false, err
	}
	c.args = append([]string{"-include", header}, c.args...)
	out, err = h.execute(ctx, n, c)
	if err != nil || out.Ended != 0 || out.Status == 0 && (out.silent() || !pptext.NamesFileOf(out.stdout+out.stderr, h.text[:best.Length])) {
		n.record.Shortcut = "precompiled prefix"
		return out, true, err
	} else if out.Status == 0 {
		h.Call.Cache.Store.Put(h.noisyKey, []byte{1})
	}
	return out, false, rewrite(dir+input.Name, h.text)
}

// noteSilence lets the precompiled prefix be tried again, once a whole run has printed nothing.
func (h *hostCompile) noteSilence(out output) {
	if h.noisyKey != (digest.Digest{}) && out.Status == 0 && out.silent() {
		h.Call.Cache.Store.Put(h.noisyKey, nil)
	}
}
