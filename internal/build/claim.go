package build

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

const claimPoll = 5 * time.Millisecond

// claim makes concurrent calls that need the same work wait for one of them. It only saves
// time, so without a lock the work simply goes ahead. No slot is held while waiting.
func (b *build) claim(ctx context.Context, n *node, key digest.Digest) (release func(), waited bool) {
	if b.Work.CacheError != nil {
		return func() {}, false
	}
	// A call with a time limit must not wait for one that has none.
	if timeout := b.Call.Config.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout/4)
		defer cancel()
	}
	path := claimPath(b.Call.Config.Dir, key)
	lock := flock.New(path)
	held, err := lock.TryLock()
	if waited = !held && err == nil; waited {
		ctx, cancel := context.WithTimeout(ctx, maxClaimWait)
		defer cancel()
		defer n.expected.Pause()()
		held, _ = lock.TryLockContext(ctx, claimPoll)
	}
	return func() {
		if held {
			os.Remove(path)
		}
		lock.Close()
	}, waited
}

// maxClaimWait bounds the wait for another call, which may be hung or stopped. After it this call runs the work, under its own watchdog.
const maxClaimWait = 2 * time.Minute

func claimPath(cacheDir string, key digest.Digest) string {
	return filepath.Join(cacheDir, "work", workdir.ClaimPrefix+key.String()[:32])
}
