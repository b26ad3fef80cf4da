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
	// text is that of a head that was found, with the paths of this checkout.
	text []byte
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

func (h *head) find() bool {
	for _, key := range []digest.Digest{h.anyList, h.thisList} {
		if entry, note, ok := h.get(key, headFile); ok {
			h.key, h.entry, h.note, h.text = key, entry, note, h.relocated(entry.File(headFile), note)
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

func (h *head) relocated(file *cache.File, note headNote) []byte {
	if here := h.Call.World.Anchors; !slices.Equal(note.Anchors, here) {
		return []byte(here.Expand(note.Anchors.Collapse(string(file.Data))))
	}
	return file.Data
}

// stretch is a part of a pass's text, and what it was made from. Its set is nil if that is in doubt.
type stretch struct {
	text []byte
	set  *inputs.Set
	inputs.Summary
	clock, namesArchList bool
}

// observe adds a part of the text to the evidence, with the files that it includes and any others.
func (h *head) observe(text []byte, others, probes []string, texts ...*inputs.Source) stretch {
	s := stretch{text: text}
	var anchors []string
	s.clock, anchors = h.observeTokens(text)
	if s.set, s.Summary = h.recordIncludes(h.pass, append(others, pptext.Paths(text)...), probes, texts...); s.set != nil {
		s.set, _ = inputs.Merge(s.set, h.Call.World.Conditions(anchors...))
	}
	s.namesArchList = slices.ContainsFunc(slices.AppendSeq(texts, maps.Values(s.Sources)), func(source *inputs.Source) bool { return source.NamesArchList })
	return s
}

// parts are a silent pass's text, cut where the head ends.
type parts struct {
	includes, body stretch
	// state is nil if it cannot be restored.
	state *preamble.State
}

// cut adds a text to the evidence, unless it has no clear cut. shorter, unless nil, is the head that it was made after, and ends at start.
func (h *head) cut(raw []byte, shorter *head, start int) *parts {
	var before headNote
	if shorter != nil {
		before = shorter.note
	}
	text, length, ok := h.source.HeadText(raw)
	if !ok || length < start {
		return nil
	}
	own, options := inputs.Scan([]byte(h.source.Head)), optionsAsSource(withoutArchList(h.pass.flags))
	p := &parts{includes: h.observe(raw[start:length], nil, before.Probes, own, options)}
	// The body's record shows that the source has not changed since it was split.
	p.body, p.includes.text = h.observe(raw[length:], []string{h.pass.path}, p.includes.Probes), text
	if state, restorable := h.source.StateOf(before.State, p.includes.Sources, own, options); restorable {
		p.state = &state
	}
	if shorter != nil && p.includes.set != nil {
		p.includes.set, _ = inputs.Merge(shorter.entry.Inputs, p.includes.set)
		p.includes.namesArchList = p.includes.namesArchList || shorter.key != shorter.anyList
	}
	return p
}

// keep stores the head, and reports whether it could.
func (h *head) keep(p *parts) bool {
	if p == nil || p.state == nil || p.includes.set == nil || p.body.set == nil || p.includes.clock {
		return false
	}
	if h.key = h.anyList; p.includes.namesArchList {
		h.key = h.thisList
	}
	h.entry = &cache.Entry{Inputs: p.includes.set, Files: []cache.File{cache.NewFile(headFile, p.includes.text)}}
	h.note = headNote{Probes: p.includes.Probes, State: *p.state, Anchors: h.Call.World.Anchors, Serial: rand.Text()}
	h.put(h.key, h.entry, h.note)
	return true
}

func (h *head) bodyKey() digest.Digest {
	return digest.NewKey("body").Add(h.note.Serial, h.Call.World.Anchors.Collapse(h.pass.path)).Sum()
}

func (h *head) keepBody(body stretch) {
	if h.note.Serial != "" && body.set != nil && !body.clock && (h.key == h.thisList || !body.namesArchList) {
		entry := &cache.Entry{Inputs: body.set, Files: []cache.File{cache.NewFile(bodyFile, body.text)}, Took: h.pass.record.Wall}
		h.put(h.bodyKey(), entry, headNote{Anchors: h.Call.World.Anchors})
	}
}
