package build

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

const (
	maxChanges = 12
	maxHeaders = 12
)

// describe fills in the record: what has changed since the last compile, and what made each stage run.
func (b *build) describe(record *journal.Record) {
	record.Changes = b.changes()
	position := map[*node]int{}
	for _, n := range b.nodes {
		if n.record.Origin == "" {
			continue
		}
		stage := n.record
		for _, before := range n.after {
			if i, ok := position[before]; ok {
				stage.After = append(stage.After, i)
			}
		}
		if stage.Origin == journal.Ran || stage.Wall > 0 {
			stage.Why = b.why(n, record.Changes)
		}
		position[n] = len(record.Stages)
		record.Stages = append(record.Stages, stage)
		if n.Kind == plan.ModuleID || n.Kind == plan.Cicc && record.Headers == nil {
			record.Headers = b.costlyHeaders(b.artifact(n.Read(".ii")).source.Headers)
		}
	}
}

func (b *build) costlyHeaders(all []pptext.Header) []journal.Header {
	var headers []journal.Header
	for _, header := range all {
		if header.Depth <= 2 && header.Bytes > 0 {
			headers = append(headers, journal.Header{Path: header.Path, Bytes: header.Bytes})
		}
	}
	slices.SortStableFunc(headers, func(a, b journal.Header) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return headers[:min(len(headers), maxHeaders)]
}

func (b *build) changes() []string {
	if b.history.inputs == nil {
		return nil
	}
	changes := slices.Concat(
		b.difference("flag", b.history.Flags, b.Call.Flags()),
		b.difference("variable", b.history.Environment, b.Call.Environment()))
	for change := range b.Call.World.Changes(b.history.inputs) {
		if len(changes) >= maxChanges {
			return append(changes, "and more")
		}
		changes = append(changes, strings.TrimPrefix(change, "./"))
	}
	return changes
}

func (b *build) difference(what string, old, now []string) []string {
	var changes []string
	note := func(from, other []string, verb string) {
		for _, word := range from {
			if !slices.Contains(other, word) && word != neutralSource && len(changes) < maxChanges {
				spelled := strings.ReplaceAll(b.Call.World.Anchors.Expand(word), "\x00", " ")
				changes = append(changes, what+" "+strings.TrimSpace(spelled[:min(len(spelled), 200)])+" was "+verb)
			}
		}
	}
	note(now, old, "added")
	note(old, now, "removed")
	return changes
}

func (b *build) why(n *node, changes []string) string {
	before, known := b.history.Steps[n.id()]
	switch {
	case b.history.inputs == nil:
		return "this output has not been compiled before"
	case !known:
		return "the last compile had no such stage"
	case n.Kind == plan.Preprocess && len(changes) > 0:
		return strings.Join(changes, "; ")
	case n.facts.Reads == nil:
		return "it runs whenever the whole call is not a hit"
	case before.Reads == nil:
		return "it has not succeeded before"
	case before.Tool != n.facts.Tool && slices.Equal(before.Args, n.facts.Args):
		return n.Program + " changed"
	case !slices.Equal(before.Args, n.facts.Args):
		return cmp.Or(strings.Join(b.difference("flag", before.Args, n.facts.Args), "; "), "the order of its flags changed")
	}
	var causes []string
	for _, name := range sortedKeys(n.facts.Reads) {
		if old, now := before.Reads[name], n.facts.Reads[name]; old.Tokens != now.Tokens {
			causes = append(causes, b.nameOfRead(n, name)+" changed")
		} else if old != now && n.Kind != plan.Host {
			causes = append(causes, "lines moved in "+b.nameOfRead(n, name))
		}
	}
	if len(causes) == 0 {
		return "its last result was not in the cache, or held line numbers that have moved"
	}
	return strings.Join(slices.Compact(causes), "; ")
}

func (b *build) nameOfRead(n *node, name string) string {
	for _, port := range n.Reads {
		if port.Name == name && port.File.By.Kind == plan.ModuleID {
			return "the module id"
		} else if port.Name == name {
			return "the output of " + port.File.By.Label()
		}
	}
	return name
}
