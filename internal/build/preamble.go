package build

import (
	"context"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/preamble"
)

// includesOf returns the head that ends with the source's leading includes, or nil if the pass cannot be split.
func (b *build) includesOf(p *pass, traits plan.Traits) *head {
	if !b.Call.Config.Incremental || b.Call.Command.Keeps() || traits.Opaque != "" || p.host.IsClang || p.host.Inputs == nil ||
		slices.ContainsFunc(p.flags, func(flag string) bool { return strings.HasPrefix(flag, "-imacros") || flag == "-Wunused-macros" }) {
		return nil
	}
	source, _ := once(b, "split "+p.path, func() (*preamble.Source, error) {
		source, _ := preamble.Split(p.path)
		return source, nil
	})
	if source == nil {
		return nil
	}
	return b.newHead(p, source)
}

func (b *build) collapse(words []string) []string {
	collapsed := make([]string, len(words))
	for i, word := range words {
		collapsed[i] = b.Call.World.Anchors.Collapse(word)
	}
	return collapsed
}

// preprocess returns the pass's text, and runs the preprocessor on no more of it than it must. The first compile
// of a head only keeps its text. The second works out its macros, at about the cost of the run that it replaces.
func (h *head) preprocess(ctx context.Context) ([]byte, error) {
	if !h.find() {
		return h.preprocessNew(ctx)
	}
	if entry, note, ok := h.get(h.bodyKey(), bodyFile); ok {
		h.evidence.observe(h.entry.Inputs, "")
		h.evidence.observe(entry.Inputs, "")
		h.pass.record.Origin, h.pass.record.Saved = journal.Cached, entry.Took
		return h.source.Join(h.text, h.relocated(entry.File(bodyFile), note)), nil
	}
	if text, err := h.preprocessBody(ctx); err != nil {
		return nil, err
	} else if text != nil {
		if body := h.observe(text, []string{h.pass.path}, h.note.Probes); h.source.Allows(h.note.State, body.Sources) {
			h.took("body only")
			h.upkeep.Go(func() { h.keepBody(body) })
			return h.source.Join(h.text, text), nil
		}
	}
	raw, err := h.preprocessWhole(ctx, h.pass)
	if err == nil {
		h.whenIdle(func() { h.observeWhole(h.pass, raw) })
	}
	return raw, err
}

func (h *head) took(shortcut string) {
	h.evidence.observe(h.entry.Inputs, "")
	h.pass.record.Shortcut = shortcut
}

// preprocessNew is for includes that have not been met. They still follow the toolkit's own.
func (h *head) preprocessNew(ctx context.Context) ([]byte, error) {
	prelude := h.newHead(h.pass, h.source.Prelude())
	// Where the last source with these flags could not be kept, the next will most likely print the same warning.
	lastKept := digest.NewKey("last head was kept").AddDigest(prelude.anyList).Sum()
	mark, _ := h.Call.Cache.Store.Get(lastKept)
	promising := len(mark) > 0 && h.source.Head != ""
	if promising && prelude.find() {
		if raw, err := h.preprocessAfter(ctx, prelude); raw != nil || err != nil {
			return raw, err
		}
	}
	raw, err := h.preprocessWhole(ctx, h.pass)
	if err != nil {
		return nil, err
	}
	h.whenIdle(func() {
		var p *parts
		if h.pass.stdout+h.pass.stderr == "" {
			p = h.cut(raw, nil, 0)
		}
		if p == nil {
			h.observeWhole(h.pass, raw)
		}
		if !h.keep(p) {
			h.Call.Cache.Store.Put(lastKept, nil)
			return
		}
		h.keepBody(p.body)
		h.Call.Cache.Store.Put(lastKept, []byte{1})
		if prelude.entry != nil && !prelude.note.Unusable { // it failed where a whole run did not
			prelude.note.Unusable = true
			prelude.put(prelude.key, prelude.entry, prelude.note)
		} else if promising && prelude.entry == nil {
			prelude.keep(prelude.cut(raw, nil, 0))
		}
	})
	return raw, nil
}

// preprocessAfter returns the whole text from a prelude that has been found, or nil.
func (h *head) preprocessAfter(ctx context.Context, prelude *head) ([]byte, error) {
	rest, err := prelude.preprocessBody(ctx)
	if rest == nil {
		return nil, err
	}
	raw := prelude.source.Join(prelude.text, rest)
	p := h.cut(raw, prelude, len(raw)-len(rest))
	if p == nil || !prelude.source.Allows(prelude.note.State, p.includes.Sources) || !prelude.source.Allows(prelude.note.State, p.body.Sources) {
		return nil, nil
	}
	prelude.took("kept prelude")
	h.whenIdle(func() {
		if h.keep(p) {
			h.keepBody(p.body)
		}
	})
	return raw, nil
}

// preprocessBody returns the text that follows a head that has been found, or nil. It gives
// up on any diagnostic, so that those are always the ones of a whole run.
func (h *head) preprocessBody(ctx context.Context) ([]byte, error) {
	if ok, err := h.needMacros(ctx); !ok {
		return nil, err
	}
	_, flags := plan.Extract(h.pass.flags, "-include")
	for _, name := range []string{systemMacrosFile, userMacrosFile} {
		if err := rewrite(h.pass.dir+name, h.entry.File(name).Data); err != nil {
			return nil, err
		}
		flags = append(flags, "-imacros", h.pass.dir+name)
	}
	text, ok, err := h.try(ctx, flags, h.source.BodyInput(h.text))
	if body, found := h.source.BodyText(text); ok && found {
		return body, nil
	}
	return nil, err
}

// try preprocesses standard input. Only a limit or a cancellation is an error; any other trouble is left to the whole run.
func (h *head) try(ctx context.Context, flags []string, input []byte) ([]byte, bool, error) {
	text, out, err := h.runPreprocessor(ctx, h.pass, command{args: flags, stdin: input}, "-")
	if out.Ended != 0 {
		return nil, false, out.failure()
	}
	return text, err == nil && out.Status == 0 && out.silent(), err
}

// needMacros makes sure that the entry has them, if it can.
func (h *head) needMacros(ctx context.Context) (bool, error) {
	settled := func() bool { return h.note.Unusable || h.entry.File(userMacrosFile) != nil }
	if settled() {
		return !h.note.Unusable, nil
	}
	release, waited := h.claim(ctx, h.pass.node, h.key)
	defer release()
	if waited && h.find() && settled() {
		return !h.note.Unusable, nil
	}
	var stopped error
	macros, ok := h.source.Macros(h.text, h.note.State, func(option string, input []byte) (text []byte, ok bool) {
		text, ok, stopped = h.try(ctx, append(slices.Clone(h.pass.flags), option), input)
		return text, ok
	})
	if unchanged, _ := h.Call.World.Holds(h.entry.Inputs); stopped != nil || !unchanged {
		return false, stopped
	}
	if h.note.Unusable = !ok; ok {
		// A macro that spells an anchored directory means that directory, wherever the checkout is.
		spelled := h.anchorsIn(func(dir string) bool { return contains(macros.System, dir) || contains(macros.User, dir) })
		h.entry.Inputs, _ = inputs.Merge(h.entry.Inputs, h.Call.World.Conditions(spelled...))
		h.entry.Files = append(h.entry.Files, cache.NewFile(systemMacrosFile, macros.System), cache.NewFile(userMacrosFile, macros.User))
	}
	h.put(h.key, h.entry, h.note)
	return ok, nil
}
