package build

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

// keepText puts the text in the form that its front end is given, and works out what its places can reach.
func (b *build) keepText(p *pass, raw []byte) error {
	port, keeps := p.Writes[0], b.Call.Command.Keeps()
	source := &sourceText{}
	for _, reader := range b.plan.Readers(port.File) {
		source.recorded = max(source.recorded, b.recordedBy(reader))
	}
	if keeps {
		source.recorded = sourceName
	}
	naming := pptext.Naming{Verbatim: keeps && !b.paths.trimming}
	if source.recorded < sourceName {
		naming.Head = neutralSource
	}
	if b.paths.trimming {
		naming.Rename = b.paths.trim
	}
	text := pptext.Canonical(raw, naming)
	source.prefixes = pptext.Prefixes(text.Data, text.Cuts)
	source.reach = b.reachOf(text, source.prefixes)
	// clang's names for lambdas and unnamed types hold their file and line.
	source.placeFree = source.reach != pptext.Everywhere && !p.host.IsClang && !keeps
	source.sums = pptext.Sum(text.Data, b.pinned(source))
	made := &artifact{path: p.dir + port.Name, source: source}
	if err := rewrite(made.path, text.Data); err != nil {
		return err
	}
	if source.reach == pptext.Everywhere || keeps {
		b.evidence.tie(b.places()...)
	} else if source.reach == pptext.Libraries {
		b.evidence.tie(call.AtToolkit)
	}
	source.Text = pptext.Text{Body: text.Body, Cuts: text.Cuts, Headers: text.Headers}
	b.artifacts.Store(port.File, made)
	return nil
}

// reachOf remembers the answer for the longest prefix, which takes longer to find than all the rest of keepText.
func (b *build) reachOf(text *pptext.Text, prefixes []pptext.Prefix) pptext.Reach {
	if len(prefixes) > 0 {
		head := prefixes[len(prefixes)-1]
		key := digest.NewKey("askers").Add(call.Generation).AddDigest(head.Digest).Add(b.paths.libraries...).Sum()
		var askers pptext.Askers
		if known, ok := b.Call.Cache.Store.Get(key); !ok || json.Unmarshal(known, &askers) != nil {
			askers = pptext.FindAskers(text.Data[:head.Length], b.paths.isLibrary)
			known, _ = json.Marshal(askers) // plain data always encodes
			b.Call.Cache.Store.Put(key, known)
		}
		if askers.Covers(text.Data[head.Length:]) {
			return askers.Reach
		}
	}
	return pptext.FindAskers(text.Data, b.paths.isLibrary).Reach
}

// observeTokens looks in newly preprocessed text for what ties the result to a time or a place.
func (b *build) observeTokens(text []byte) (clock bool, conditions []string) {
	literals := pptext.Literals(text)
	if clock = pptext.HoldsClock(literals); clock {
		b.evidence.distrust("the source may use __DATE__, __TIME__ or __TIMESTAMP__")
	}
	conditions = b.anchorsIn(func(dir string) bool { return contains(literals, pptext.Escape(dir)) })
	b.evidence.tie(conditions...)
	return clock, conditions
}

// pinned says in which files the places of a source's lines count as tokens.
func (b *build) pinned(source *sourceText) func(string) bool {
	if source.reach == pptext.Libraries {
		return b.paths.isLibrary
	}
	return nil
}

func hasSuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func contains(data []byte, text string) bool { return bytes.Contains(data, []byte(text)) }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// sourceText describes one pass's preprocessed text. Its Data is left on disk.
type sourceText struct {
	pptext.Text
	sums pptext.Sums
	// prefixes end at the cuts.
	prefixes []pptext.Prefix
	reach    pptext.Reach
	recorded recording
	// placeFree says that neither the code nor the host compiler can ask where a token is.
	placeFree bool
}

func (a *artifact) loadText() (*pptext.Text, error) {
	text := a.source.Text
	var err error
	text.Data, err = os.ReadFile(a.path)
	return &text, workError(err)
}
