package build

import (
	"bytes"
	"math"
	"slices"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

// A sighting is the start of a prefix's digest, the start of that of the last source that had it, and a count.
const (
	prefixBytes, sourceBytes = 8, 7
	sightingSize             = prefixBytes + sourceBytes + 1
	maxSightings             = 512
)

// recurrence is a prefix that has been met before.
type recurrence struct {
	pptext.Prefix
	// times counts this one too, and shared says that the last was in another source.
	times  int
	shared bool
}

// recurring notes that a step met these prefixes, and returns the longest that had been met before and
// is worthwhile. Calls that race may lose a sighting, which only delays an investment.
func (b *build) recurring(family digest.Digest, prefixes []pptext.Prefix, n *node, worthwhile func(recurrence) bool) (longest recurrence) {
	id := digest.NewKey("counted sightings").AddDigest(family).Sum()
	source := digest.Of([]byte(b.realPath(b.plan.Sources[n.Source])))
	stored, _ := b.Call.Cache.Store.Get(id)
	sightings := slices.Collect(slices.Chunk(stored, sightingSize))
	for _, prefix := range prefixes {
		met := recurrence{Prefix: prefix, times: 1}
		if at := slices.IndexFunc(sightings, func(s []byte) bool { return bytes.HasPrefix(s, prefix.Digest[:prefixBytes]) }); at >= 0 {
			met.times, met.shared = 1+int(sightings[at][sightingSize-1]), !bytes.HasPrefix(sightings[at][prefixBytes:], source[:sourceBytes])
			if sightings = slices.Delete(sightings, at, at+1); worthwhile(met) {
				longest = met
			}
		}
		sightings = append(sightings, slices.Concat(prefix.Digest[:prefixBytes], source[:sourceBytes], []byte{byte(min(met.times, math.MaxUint8))}))
	}
	b.Call.Cache.Store.Put(id, bytes.Join(sightings[max(0, len(sightings)-maxSightings):], nil))
	return longest
}
