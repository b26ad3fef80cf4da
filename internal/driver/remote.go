package driver

import (
	"context"
	"os"

	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/portable"
)

// answerFromServer delivers the whole call from the server's cache, and keeps it in the local one.
func (d *driver) answerFromServer(ctx context.Context) bool {
	entry := d.Remote.FindCall(ctx, d.Call)
	if entry == nil {
		return false
	}
	record, delivered := portable.Adopt(d.Call, entry, os.Stdout, os.Stderr)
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
