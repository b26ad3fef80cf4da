package remote

import (
	"context"
	"os"
	"time"

	"github.com/kernkiln/kernkiln/internal/background"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/relay"
	"github.com/kernkiln/kernkiln/internal/remote/reapi"
)

// maxRelayIdle is less than the time after which a firewall may drop a connection in silence.
const maxRelayIdle = time.Minute

func (s *Server) startRelay() {
	if s.config.ResidentIdle > 0 {
		_ = relay.Service(s.config).Launch(RelayJob, nil, s.jobEnvironment()) // without it, each call connects for itself
	}
}

// Relay is the background job that holds a connection open. It leaves at the first trouble,
// so that retries, pauses and warnings are always those of the call that then connects for itself.
func Relay(args []string) error {
	background.Detach(background.ServiceFiles)
	cfg, err := jobSettings()
	if err != nil || len(args) != 1 {
		return errNotByHand
	}
	settings, ctx := cfg.Remote, context.Background()
	settings.Timeout /= 4 // the call will wait for the whole of it
	client, err := reapi.Dial(ctx, settings)
	if err != nil {
		return err
	}
	find := func(key digest.Digest, holds func(*cache.Entry) bool) (*cache.Entry, error) {
		entry, _, err := (&search{client: client, holds: holds}).find(ctx, key)
		return entry, err
	}
	server := relay.NewServer(cfg, find)
	background.Serve(args[0], min(cfg.ResidentIdle, maxRelayIdle), func(connection *os.File) {
		if server.Serve(connection) != nil {
			os.Exit(0)
		}
	}, func() {})
	return nil
}
