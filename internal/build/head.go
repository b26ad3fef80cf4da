package build

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/pptext"
	"github.com/kernkiln/kernkiln/internal/preamble"
)

// head is what the cache has of the start of one pass's text, and of the body that last followed it.
type head struct {
	*build
	pass   *pass
	source *preamble.Source
	// anyList is the key of a head that does not name the list of architectures, and so outlasts a change to it.
	anyList, thisList digest.Digest

	// The fields below are set once it has been found or kept.
	key   digest.Digest
	entry *cache.Entry
	note  headNote
}

// The files of a head's entry, and that of a body's.
const (
	headFile         = "head"
	systemMacrosFile = "system.h"
	userMacrosFile   = "user.h"
	bodyFile         = "body"
)

// headNote is the note of a head's entry. A body's has only the Anchors.
type headNote struct {
	Probes []string
	State  preamble.State
	// Anchors are the directories that the text was made in.
	Anchors anchor.Set
	// Unusable says that the head's macros cannot be restored.
	Unusable bool
	// Serial ties bodies to this entry. The text would not do, since an edit to a macro may leave it the same.
	Serial string
}

func (b *build) newHead(p *pass, source *preamble.Source) *head {
	anchors := b.Call.World.Anchors
	key := func(flags []string) digest.Digest {
		return b.family("head", &p.host.Tool, b.collapse(flags)).Add(anchors.Collapse(source.Head)).Add(anchors.Names()...).Sum()
	}
	return &head{build: b, pass: p, source: source, anyList: key(withoutArchList(p.flags)), thisList: key(p.flags)}
}

// withoutArchList leaves out nvcc's own definition, which comes before any of the user's.
func withoutArchList(flags []string) []string {
	if at := slices.IndexFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "-D"+inputs.ArchList+"=") }); at >= 0 {
		return slices.Concat(flags[:at], flags[at+1:])
	}
	return flags
}

func namesArchList(files map[string]*inputs.Source, texts ...*inputs.Source) bool {
	return slices.ContainsFunc(slices.AppendSeq(texts, maps.Values(files)), func(source *inputs.Source) bool { return source.NamesArchList })
}

func (h *head) find() bool {
	for _, key := range []digest.Digest{h.anyList, h.thisList} {
		if entry, note, ok := h.get(key, headFile); ok {
			h.key, h.entry, h.note = key, entry, note
			return true
		}
	}
	return false
}

func (h *head) get(key digest.Digest, file string) (entry *cache.Entry, note headNote, ok bool) {
	entry, ok = h.Call.Cache.Get(key)
	return entry, note, ok && json.Unmarshal([]byte(entry.Note), &note) == nil && entry.File(file) != nil
}

func (h *head) put(key digest.Digest, entry *cache.Entry, note headNote) {
	encoded, _ := json.Marshal(note) // plain data always encodes
	entry.Note = string(encoded)
	h.Call.Cache.Put(entry, key)
}

// text has the paths of this checkout.
func (h *head) text() []byte { return h.relocated(h.entry.File(headFile), h.note) }

func (h *head) relocated(file *cache.File, note headNote) []byte {
	if here := h.Call.World.Anchors; !slices.Equal(note.Anchors, here) {
		return []byte(here.Expand(note.Anchors.Collapse(string(file.Data))))
	}
	return file.Data
}

// stretch is what a part of a pass's text was made from. Its set is nil if that is in doubt.
type stretch struct {
	set   *inputs.Set
	clock bool
	inputs.Summary
}

// observe adds a part of the text to the evidence, with the files that it includes and any others.
func (h *head) observe(text []byte, others, probes []string, texts ...*inputs.Source) stretch {
	clock, anchors := h.observeTokens(text)
	set, summary := h.recordIncludes(h.pass, append(others, pptext.Paths(text)...), probes, texts...)
	if set != nil {
		set, _ = inputs.Merge(set, h.Call.World.Conditions(anchors...))
	}
	return stretch{set, clock, summary}
}

// keep adds a silent pass's text to the evidence, and stores its head if it can. It then returns
// the body too. shorter, unless nil, is a head that was found, and that the text was made after.
func (h *head) keep(raw []byte, shorter *head) (body []byte, from stretch, kept bool) {
	text, length, ok := h.source.HeadText(raw)
	known, before, start := &inputs.Set{}, headNote{}, 0
	if shorter != nil {
		known, before, start = shorter.entry.Inputs, shorter.note, len(shorter.source.Join(shorter.text(), nil))
	}
	if !ok || length < start {
		h.observeWhole(h.pass, raw)
		return nil, from, false
	}
	own, options := inputs.Scan([]byte(h.source.Head)), optionsAsSource(withoutArchList(h.pass.flags))
	includes := h.observe(raw[start:length], nil, before.Probes, own, options)
	// The body's record shows that the source has not changed since it was split.
	from = h.observe(raw[length:], []string{h.pass.path}, includes.Probes)
	state, restorable := h.source.StateOf(before.State, includes.Sources, own, options)
	if includes.set == nil || from.set == nil || includes.clock || !restorable {
		return nil, from, false
	}
	set, consistent := inputs.Merge(known, includes.set)
	if !consistent {
		return nil, from, false
	}
	if h.key = h.anyList; namesArchList(includes.Sources, own, options) || shorter != nil && shorter.key != shorter.anyList {
		h.key = h.thisList
	}
	h.entry = &cache.Entry{Inputs: set, Files: []cache.File{cache.NewFile(headFile, text)}}
	h.note = headNote{Probes: includes.Probes, State: state, Anchors: h.Call.World.Anchors, Serial: rand.Text()}
	h.put(h.key, h.entry, h.note)
	return raw[length:], from, true
}

func (h *head) bodyKey() digest.Digest {
	return digest.NewKey("body").Add(h.note.Serial, h.Call.World.Anchors.Collapse(h.pass.path)).Sum()
}

func (h *head) keepBody(body []byte, from stretch) {
	if h.note.Serial != "" && from.set != nil && !from.clock && (h.key == h.thisList || !namesArchList(from.Sources)) {
		h.put(h.bodyKey(), &cache.Entry{Inputs: from.set, Files: []cache.File{cache.NewFile(bodyFile, body)}, Took: h.pass.record.Wall}, headNote{Anchors: h.Call.World.Anchors})
	}
}
