package remote

import (
	"context"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/portable"
	"github.com/kernkiln/kernkiln/internal/relay"
)

// FindCall returns an entry for a whole call whose inputs hold, or nil.
func (s *Server) FindCall(ctx context.Context, c *call.Call) *cache.Entry {
	missed := relay.TakeMiss()
	if !s.usable(connection) {
		return nil
	}
	key, ok := portable.CallKey(c)
	if !ok {
		return nil
	}
	if missed {
		go s.client() //nolint:errcheck // it connects while the sources are preprocessed, and the stages get the error
		return nil
	}
	entry, _ := s.Find(ctx, key)
	if s.trouble == "" && ctx.Err() == nil {
		s.startRelay()
	}
	return entry
}

// ShareCall queues a whole call's entry.
func (s *Server) ShareCall(c *call.Call, entry *cache.Entry) {
	if s == nil {
		return
	}
	s.checker.Remember(entry.Inputs)
	if key, ok := portable.CallKey(c); ok {
		s.Share(entry, key)
	}
}
