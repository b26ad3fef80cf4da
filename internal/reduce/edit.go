package reduce

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cpp"
)

// splice replaces a range of the text.
type splice struct {
	start, end int
	text       string
}

// edit is one change, which may touch several places.
type edit []splice

func (ns nodes) replaceBy(text string) splice { return splice{ns[0].start, ns[len(ns)-1].end, text} }

func (ns nodes) remove() splice { return ns.replaceBy("") }

// keepOnly removes all of ns but a part.
func (ns nodes) keepOnly(part nodes) edit {
	whole, kept := ns.remove(), part.remove()
	return edit{{whole.start, kept.start, ""}, {kept.end, whole.end, ""}}
}

// removeElement removes one part of a list, with a comma.
func removeElement(parts []nodes, i int) splice {
	removal := parts[i].remove()
	if i+1 < len(parts) {
		removal.end = parts[i+1][0].start
	} else if i > 0 {
		removal.start = parts[i-1].remove().end
	}
	return removal
}

// apply makes the edits. Of two that overlap, the outer one wins.
func apply(text string, edits []edit) string {
	splices := slices.Concat(edits...)
	slices.SortFunc(splices, func(a, b splice) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	out := make([]byte, 0, len(text))
	write := func(piece string) {
		if piece != "" && len(out) > 0 && cpp.IsIdentifierByte(out[len(out)-1]) && cpp.IsIdentifierByte(piece[0]) {
			out = append(out, ' ')
		}
		out = append(out, piece...)
	}
	at := 0
	for _, s := range splices {
		if s.start >= at {
			write(text[at:s.start])
			write(s.text)
		}
		at = max(at, s.end)
	}
	write(text[at:])
	return strings.TrimLeft(string(out), "\n")
}
