package portable

import (
	"os"
	"slices"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/digest"
)

// CallKey names a whole call on the server. Unlike the local key it covers the text of
// the sources, so that a team's many branches do not compete for one key's candidates.
func CallKey(c *call.Call) (digest.Digest, bool) {
	key := digest.NewKey("shared call").AddDigest(c.Key())
	for _, path := range c.Command.Inputs() {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return digest.Digest{}, false
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return digest.Digest{}, false
		}
		key.AddDigest(digest.Of(text))
	}
	return key.Sum(), c.Cacheable() && len(c.Command.Inputs()) > 0
}

// Fits reports whether a whole call's entry has each of the call's outputs.
func Fits(c *call.Call, entry *cache.Entry) bool {
	return !slices.ContainsFunc(c.Command.Outputs(), func(path string) bool {
		role, _ := c.FileFor(path, nil)
		return entry.File(role.Name) == nil
	})
}
