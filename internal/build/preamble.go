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
func (b *build) includesOf(p *pass) *head {
	if !b.Call.Config.Incremental || b.Call.Command.Keeps() || p.host.IsClang || p.host.Inputs == nil ||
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
		return h.source.Join(h.text(), h.relocated(entry.File(bodyFile), note)), nil
	}
	body, from, err := h.preprocessBody(ctx)
	if body != nil {
		h.pass.record.Shortcut = "body only"
		h.upkeep.Go(func() { h.keepBody(body, from) })
		return h.source.Join(h.text(), body), nil
	} else if err != nil {
		return nil, err
	}
	raw, err := h.preprocessWhole(ctx, h.pass)
	if err == nil {
		h.whenIdle(func() { h.observeWhole(h.pass, raw) })
	}
	return raw, err
}

// preprocessNew is for includes that have not been met. They still follow the toolkit's own.
func (h *head) preprocessNew(ctx context.Context) ([]byte, error) {
	prelude := h.newHead(h.pass, h.source.Prelude())
	// Where the last source with these flags could not be kept, the next will most likely print the same warning.
	lastKept := digest.NewKey("last head was kept").AddDigest(prelude.anyList).Sum()
	mark, _ := h.Call.Cache.Store.Get(lastKept)
	promising := len(mark) > 0 && h.source.Head != ""
	if promising && prelude.find() {
		if rest, _, err := prelude.preprocessBody(ctx); rest != nil {
			h.pass.record.Shortcut = "kept prelude"
			raw := prelude.source.Join(prelude.text(), rest)
			h.whenIdle(func() { h.keepBoth(raw, prelude) })
			return raw, nil
		} else if err != nil {
			return nil, err
		}
	}
	raw, err := h.preprocessWhole(ctx, h.pass)
	if err != nil {
		return nil, err
	}
	silent := h.pass.stdout+h.pass.stderr == ""
	h.whenIdle(func() {
		var mark []byte
		if !silent {
			h.observeWhole(h.pass, raw)
		} else if h.keepBoth(raw, nil) {
			mark = []byte{1}
			if prelude.entry != nil && !prelude.note.Unusable { // it failed where a whole run did not
				prelude.note.Unusable = true
				prelude.put(prelude.key, prelude.entry, prelude.note)
			} else if promising && prelude.entry == nil {
				prelude.keep(raw, nil)
			}
		}
		h.Call.Cache.Store.Put(lastKept, mark)
	})
	return raw, nil
}

func (h *head) keepBoth(raw []byte, shorter *head) bool {
	body, from, kept := h.keep(raw, shorter)
	if kept {
		h.keepBody(body, from)
	}
	return kept
}

// preprocessBody returns the text that follows a head that has been found, or nil. It gives
// up on any diagnostic, so that those are always the ones of a whole run.
func (h *head) preprocessBody(ctx context.Context) ([]byte, stretch, error) {
	if ok, err := h.needMacros(ctx); !ok {
		return nil, stretch{}, err
	}
	_, flags := plan.Extract(h.pass.flags, "-include")
	for _, name := range []string{systemMacrosFile, userMacrosFile} {
		if err := rewrite(h.pass.dir+name, h.entry.File(name).Data); err != nil {
			return nil, stretch{}, err
		}
		flags = append(flags, "-imacros", h.pass.dir+name)
	}
	text, ok, err := h.try(ctx, flags, h.source.BodyInput(h.text()))
	if !ok {
		return nil, stretch{}, err
	}
	body, ok := h.source.BodyText(text)
	if !ok {
		return nil, stretch{}, nil
	}
	from := h.observe(body, []string{h.pass.path}, h.note.Probes)
	if !h.source.Allows(h.note.State, from.Sources) {
		return nil, stretch{}, nil
	}
	h.evidence.observe(h.entry.Inputs, "")
	return body, from, nil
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
	macros, ok := h.source.Macros(h.text(), h.note.State, func(option string, input []byte) (text []byte, ok bool) {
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
