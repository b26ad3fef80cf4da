package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/kernkiln/kernkiln/internal/remote"
)

func checkRemote(ctx context.Context, s setup) Finding {
	settings := s.Config.Remote
	server := remote.Open(ctx, s.Config, nil, nil)
	if server == nil && settings.Exec {
		return found(Wrong, "KERNKILN_REMOTE_EXEC is 1, but KERNKILN_REMOTE is not set")
	} else if server == nil {
		return found(Off, "KERNKILN_REMOTE is not set")
	}
	limits, took, err := server.Probe(ctx)
	switch {
	case err != nil:
		return found(Wrong, "the server cannot be used: %v", err)
	case settings.Exec && !limits.Executes:
		return found(Wrong, "%s is a cache only; unset KERNKILN_REMOTE_EXEC", settings.URL)
	case !settings.ReadOnly && !limits.Updates:
		return found(Wrong, "%s takes no results from this client; set KERNKILN_REMOTE_READ_ONLY=1", settings.URL)
	}
	use := "shares results"
	if settings.ReadOnly {
		use = "gives results"
	}
	if settings.Exec {
		use += " and runs stages"
	}
	if queued := len(server.Queued()); queued > 0 {
		use += fmt.Sprintf("; the results of %d compiles wait to be uploaded", queued)
	}
	return found(OK, "%s answers in %s, and %s", settings.URL, took.Round(100*time.Microsecond), use)
}
