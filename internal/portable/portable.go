// Package portable turns cache entries into a form for other machines, and back. It knows
// nothing of the network, so that a hit can use it.
package portable

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
)

// Format is in every key on a server. Raise it with any change to an entry's encoding or to its layout there.
const Format = "1"

// Encode encodes an entry for other machines: with no stamps, which mean nothing
// there, and with the values of variables hashed, since any of them may be a secret.
func Encode(entry *cache.Entry) []byte {
	copied := *entry
	if entry.Inputs != nil {
		set := &inputs.Set{Files: slices.Clone(entry.Inputs.Files), Dirs: slices.Clone(entry.Inputs.Dirs)}
		for _, condition := range entry.Inputs.Conditions {
			set.Conditions = append(set.Conditions, inputs.Condition{Name: condition.Name, Value: veil(condition.Value)})
		}
		set.ForgetStamps()
		copied.Inputs = set
	}
	return copied.Encode()
}

func veil(value string) string { return digest.NewKey("condition").Add(value).Sum().String() }

// Checker checks portable sets against this machine.
type Checker struct {
	cache *cache.Cache
	// known has the stamps of the files that were last hashed here. With them, a header
	// is read once for a machine, and not once for each source that includes it.
	known func() *inputs.Set
}

var knownKey = digest.NewKey("inputs of remote entries").Sum()

// NewChecker reads nothing yet.
func NewChecker(local *cache.Cache) *Checker {
	return &Checker{local, sync.OnceValue(func() *inputs.Set {
		if entry, ok := local.Newest(knownKey); ok {
			return entry.Inputs
		}
		return &inputs.Set{}
	})}
}

// Prepare does what it can of a check while the entry is on its way.
func (c *Checker) Prepare() { c.known() }

// Holds checks a portable set, and makes it this machine's own.
func (c *Checker) Holds(set *inputs.Set) bool {
	set.ForgetStamps()
	for i, condition := range set.Conditions {
		if set.Conditions[i].Value = c.cache.World.Value(condition.Name); veil(set.Conditions[i].Value) != condition.Value {
			return false
		}
	}
	if len(set.Files)+len(set.Dirs) == 0 {
		return true
	}
	set.BorrowStamps(c.known())
	parts := []*inputs.Set{{Dirs: set.Dirs}}
	for files := range slices.Chunk(set.Files, len(set.Files)/runtime.GOMAXPROCS(0)+minPart) {
		parts = append(parts, &inputs.Set{Files: files})
	}
	var changed, costly atomic.Bool
	var checks sync.WaitGroup
	for _, part := range parts {
		checks.Go(func() {
			holds, refresh := c.cache.World.Holds(part)
			changed.CompareAndSwap(false, !holds)
			costly.CompareAndSwap(false, refresh)
		})
	}
	if checks.Wait(); costly.Load() && !changed.Load() {
		c.Remember(set)
	}
	return !changed.Load()
}

const (
	// minPart is the fewest files that are worth a goroutine.
	minPart = 32
	// maxKnown covers the headers of a large project, and still loads in about a millisecond.
	maxKnown = 4096
)

// Remember keeps the stamps of a set that holds.
func (c *Checker) Remember(set *inputs.Set) {
	c.cache.Store.Put(knownKey, (&cache.Entry{Inputs: set.Lend(c.known(), maxKnown)}).Encode())
}
