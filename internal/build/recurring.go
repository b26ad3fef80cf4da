package build

import (
	"bytes"
	"slices"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

// A sighting is the start of a prefix's digest, then the start of that of the source that had it.
const (
	sightingSize = 16
	maxSightings = 512
)

// recurring notes that a step met these prefixes, and returns the longest that had been met
// before, and whether by another source. Calls that race may lose a sighting, which only delays an investment.
func (b *build) recurring(family digest.Digest, prefixes []pptext.Prefix, n *node) (longest pptext.Prefix, shared bool) {
	id := digest.NewKey("sightings").AddDigest(family).Sum()
	source := digest.Of([]byte(b.realPath(b.plan.Sources[n.Source])))
	stored, _ := b.Call.Cache.Store.Get(id)
	sightings := slices.Collect(slices.Chunk(stored, sightingSize))
	for _, prefix := range prefixes {
		sighting := slices.Concat(prefix.Digest[:sightingSize/2], source[:sightingSize/2])
		if at := slices.IndexFunc(sightings, func(s []byte) bool { return bytes.HasPrefix(s, prefix.Digest[:sightingSize/2]) }); at >= 0 {
			longest, shared = prefix, !bytes.Equal(sightings[at], sighting)
			sightings = slices.Delete(sightings, at, at+1)
		}
		sightings = append(sightings, sighting)
	}
	b.Call.Cache.Store.Put(id, bytes.Join(sightings[max(0, len(sightings)-maxSightings):], nil))
	return longest, shared
}
