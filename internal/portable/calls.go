package portable

import (
	"io"
	"os"
	"sync"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/journal"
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

// Adopt delivers a whole call's entry from a server, as call.Answer does, and keeps it in the local cache.
func Adopt(c *call.Call, entry *cache.Entry, stdout, stderr io.Writer) (*journal.Record, bool) {
	for _, path := range c.Command.Outputs() {
		if role, _ := c.FileFor(path, nil); entry.File(role.Name) == nil {
			return nil, false
		}
	}
	var storing sync.WaitGroup
	defer storing.Wait()
	storing.Go(func() { c.Cache.Put(entry, c.Key()) }) // one that cannot be delivered is never delivered from there either
	return c.Replay(entry, stdout, stderr)
}
