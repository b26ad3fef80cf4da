package build

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/pptext"
	"github.com/kernkiln/kernkiln/internal/preamble"
)

// preambleRun is one pass's use of package preamble. The first compile of a head only keeps
// its text. The second works out its macros, at about the cost of the run that it replaces.
// A nil one does nothing.
type preambleRun struct {
	*build
	pass   *pass
	source *preamble.Source
	key    digest.Digest
	// known says that the cache has this head already.
	known bool
}

// The files of a head's entry.
const (
	headFile         = "head"
	systemMacrosFile = "system.h"
	userMacrosFile   = "user.h"
)

// headNote is the note of a head's entry.
type headNote struct {
	Probes []string
	State  preamble.State
	// Anchors are the directories that the text was made in.
	Anchors anchor.Set
	// Unusable says that the head's macros cannot be restored.
	Unusable bool
}

func (b *build) preambleFor(p *pass) *preambleRun {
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
	key := b.family("head", &p.host.Tool, b.collapse(p.flags)).Add(b.Call.World.Anchors.Collapse(source.Head)).Add(b.Call.World.Anchors.Names()...)
	return &preambleRun{build: b, pass: p, source: source, key: key.Sum()}
}

func (b *build) collapse(words []string) []string {
	collapsed := make([]string, len(words))
	for i, word := range words {
		collapsed[i] = b.Call.World.Anchors.Collapse(word)
	}
	return collapsed
}

// keep stores the head of a whole run, and reports whether it has added that run to the evidence.
func (r *preambleRun) keep(whole []byte) bool {
	if r == nil || r.known {
		return false
	}
	head, length, ok := r.source.HeadText(whole)
	if !ok {
		return false
	}
	clock, anchors := r.observeTokens(whole[:length])
	r.observeTokens(whole[length:])
	own, options := inputs.Scan([]byte(r.source.Head)), optionsAsSource(r.pass.flags)
	set, summary := r.recordIncludes(r.pass, pptext.Paths(whole[:length]), nil, own, options)
	bodySet, _ := r.recordIncludes(r.pass, append([]string{r.pass.path}, pptext.Paths(whole[length:])...), summary.Probes)
	state, restorable := r.source.StateOf(summary.Sources, own, options)
	// The body's record shows that the source has not changed since it was split.
	if set == nil || bodySet == nil || !restorable || clock {
		return true
	}
	set, _ = inputs.Merge(set, r.Call.World.Conditions(anchors...))
	r.put(&cache.Entry{Inputs: set, Files: []cache.File{cache.NewFile(headFile, head)}}, headNote{Probes: summary.Probes, State: state, Anchors: r.Call.World.Anchors})
	return true
}

func (r *preambleRun) put(entry *cache.Entry, note headNote) {
	encoded, _ := json.Marshal(note) // plain data always encodes
	entry.Note = string(encoded)
	r.Call.Cache.Put(entry, r.key)
}

func (r *preambleRun) get() (entry *cache.Entry, note headNote, ok bool) {
	entry, ok = r.Call.Cache.Get(r.key)
	r.known = ok && json.Unmarshal([]byte(entry.Note), &note) == nil && entry.File(headFile) != nil
	return entry, note, r.known && !note.Unusable
}

// headOf returns an entry's text, with the paths of this checkout.
func (r *preambleRun) headOf(entry *cache.Entry, note headNote) []byte {
	head, here := entry.File(headFile).Data, r.Call.World.Anchors
	if slices.Equal(note.Anchors, here) {
		return head
	}
	return []byte(here.Expand(note.Anchors.Collapse(string(head))))
}

// shortcut returns the whole source's text from a kept head. It gives up on any
// diagnostic, so that those are always the ones of a whole run.
func (r *preambleRun) shortcut(ctx context.Context) ([]byte, bool, error) {
	if r == nil {
		return nil, false, nil
	}
	entry, note, ok := r.get()
	if ok && entry.File(userMacrosFile) == nil {
		release, waited := r.claim(ctx, r.pass.node, r.key)
		if waited {
			entry, note, ok = r.get()
		}
		var err error
		if ok && entry.File(userMacrosFile) == nil {
			ok, err = r.addMacros(ctx, entry, note)
		}
		if release(); err != nil {
			return nil, false, err
		}
	}
	if !ok {
		return nil, false, nil
	}
	_, flags := plan.Extract(r.pass.flags, "-include")
	for _, name := range []string{systemMacrosFile, userMacrosFile} {
		if err := rewrite(r.pass.dir+name, entry.File(name).Data); err != nil {
			return nil, false, err
		}
		flags = append(flags, "-imacros", r.pass.dir+name)
	}
	head := r.headOf(entry, note)
	text, ok, err := r.try(ctx, flags, r.source.BodyInput(head))
	if !ok {
		return nil, false, err
	}
	body, ok := r.source.BodyText(text)
	_, summary := r.recordIncludes(r.pass, append([]string{r.pass.path}, pptext.Paths(body)...), note.Probes)
	if !ok || !r.source.Allows(note.State, summary.Sources) {
		return nil, false, nil
	}
	r.evidence.observe(entry.Inputs, "")
	r.observeTokens(body)
	r.pass.record.Shortcut = "body only"
	return r.source.Join(head, body), true, nil
}

// try preprocesses standard input. Only a limit or a cancellation is an error; any other trouble is left to the whole run.
func (r *preambleRun) try(ctx context.Context, flags []string, input []byte) ([]byte, bool, error) {
	text, out, err := r.runPreprocessor(ctx, r.pass, command{args: flags, stdin: input}, "-")
	if out.Ended != 0 {
		return nil, false, out.failure()
	}
	return text, err == nil && out.Status == 0 && out.silent(), err
}

func (r *preambleRun) addMacros(ctx context.Context, entry *cache.Entry, note headNote) (bool, error) {
	var stopped error
	macros, ok := r.source.Macros(r.headOf(entry, note), note.State, func(option string, input []byte) (text []byte, ok bool) {
		text, ok, stopped = r.try(ctx, append(slices.Clone(r.pass.flags), option), input)
		return text, ok
	})
	if unchanged, _ := r.Call.World.Holds(entry.Inputs); stopped != nil || !unchanged {
		return false, stopped
	}
	note.Unusable = !ok
	if !note.Unusable {
		// A macro that spells an anchored directory means that directory, wherever the checkout is.
		entry.Inputs, _ = inputs.Merge(entry.Inputs, r.Call.World.Conditions(r.anchorsIn(func(dir string) bool { return contains(macros.System, dir) || contains(macros.User, dir) })...))
		entry.Files = append(entry.Files, cache.NewFile(systemMacrosFile, macros.System), cache.NewFile(userMacrosFile, macros.User))
	}
	r.put(entry, note)
	return !note.Unusable, nil
}
