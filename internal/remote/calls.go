package remote

import (
	"context"
	"os"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/digest"
)

// FindCall returns an entry for a whole call whose inputs hold, or nil.
func (s *Server) FindCall(ctx context.Context, c *call.Call) *cache.Entry {
	if s == nil {
		return nil
	}
	key, ok := callKey(c)
	if !ok {
		return nil
	}
	entry, _ := s.Find(ctx, key)
	return entry
}

// ShareCall queues a whole call's entry.
func (s *Server) ShareCall(c *call.Call, entry *cache.Entry) {
	if s == nil {
		return
	}
	s.rememberInputs(entry.Inputs, s.knownInputs())
	if key, ok := callKey(c); ok {
		s.Share(entry, key)
	}
}

// callKey names a whole call on the server. Unlike the local key it covers the text of
// the sources, so that a team's many branches do not compete for one key's candidates.
func callKey(c *call.Call) (digest.Digest, bool) {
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
