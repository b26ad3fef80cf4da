package build

import (
	"io/fs"
	"os"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
)

// delivery is a file that the user has been given.
type delivery struct {
	*plan.File
	data []byte
}

func (b *build) deliver(nodes []*node) ([]delivery, error) {
	var delivered []delivery
	for _, n := range nodes {
		for _, port := range n.Writes {
			made := b.artifact(port)
			if port.File.Destination == "" || made == nil || made.path == port.File.Destination {
				continue
			}
			data, err := os.ReadFile(made.path)
			mode := fs.FileMode(0o666)
			if n.Kind == plan.Link {
				mode = 0o777
			}
			if err == nil {
				err = atomicfile.Write(port.File.Destination, data, mode)
			}
			if err != nil {
				return delivered, err
			}
			delivered = append(delivered, delivery{port.File, data})
		}
	}
	return delivered, nil
}

func (b *build) observed() (*inputs.Set, bool) {
	return inputs.Merge(append(b.evidence.sets, b.Call.World.Conditions(b.evidence.conditions...))...)
}

// storeCall saves the whole call, or says why it cannot.
func (b *build) storeCall(delivered []delivery, record *journal.Record) string {
	if !b.Call.Cacheable() {
		return "a link, or a compile for this machine's GPU, is never stored whole"
	}
	anchors := b.Call.World.Anchors
	entry := &cache.Entry{Stdout: anchors.Collapse(b.evidence.stdout.String()), Stderr: anchors.Collapse(b.evidence.stderr.String()), Note: call.Note(record.Stages)}
	for _, d := range delivered {
		file, ok := b.Call.FileFor(d.Destination, d.data)
		if !ok {
			return "the command does not account for " + d.Destination
		}
		if d.By.Kind != plan.Dependencies {
			b.evidence.tie(b.anchorsIn(func(dir string) bool { return contains(d.data, dir) })...)
		}
		entry.Files = append(entry.Files, file)
	}
	set, consistent := b.observed()
	switch {
	case b.evidence.doubt != "":
		return b.evidence.doubt
	case !consistent:
		return "a file changed during the compile"
	}
	entry.Inputs = set
	b.Call.Cache.Put(entry, b.Call.Key())
	b.Remote.ShareCall(b.Call, entry)
	return ""
}
