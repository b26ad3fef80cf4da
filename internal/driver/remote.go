package driver

import (
	"context"
	"os"
	"sync"

	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/portable"
)

// answerFromServer delivers the whole call from the server's cache, and keeps it in the local one.
func (d *driver) answerFromServer(ctx context.Context) bool {
	entry := d.Remote.FindCall(ctx, d.Call)
	if entry == nil || !portable.Fits(d.Call, entry) {
		return false
	}
	var storing sync.WaitGroup
	defer storing.Wait()
	storing.Go(func() { d.Call.Cache.Put(entry, d.Call.Key()) }) // one that cannot be delivered is never delivered from there either
	record, delivered := d.Call.Replay(entry, os.Stdout, os.Stderr)
	if delivered {
		d.record = record
	}
	return delivered
}

// finishWithServer starts the uploads, unless an audit has cast doubt on them.
func (d *driver) finishWithServer(ctx context.Context) {
	if d.Call.Config.Audit && d.record.Outcome == journal.Failed {
		d.Remote.Withdraw()
	}
	d.record.RemoteTrouble = d.Remote.Close(ctx)
}
