// Package portable turns cache entries into a form for other machines, and back. It knows
// nothing of the network, so that a hit can use it.
package portable

import (
	"slices"
	"sync"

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

// Unveil makes a portable set's conditions this machine's own, if they hold.
func Unveil(world *inputs.World, set *inputs.Set) bool {
	for i, condition := range set.Conditions {
		if set.Conditions[i].Value = world.Value(condition.Name); veil(set.Conditions[i].Value) != condition.Value {
			return false
		}
	}
	return true
}

// Checker checks portable sets against this machine.
type Checker struct {
	cache *cache.Cache
	// Known has the stamps of the files that were last hashed here.
	Known func() *inputs.Lender
}

var knownKey = digest.NewKey("inputs of remote entries").Sum()

// NewChecker reads nothing yet.
func NewChecker(local *cache.Cache) *Checker {
	return &Checker{local, sync.OnceValue(func() *inputs.Lender {
		if entry, ok := local.Newest(knownKey); ok {
			return inputs.NewLender(entry.Inputs)
		}
		return inputs.NewLender(&inputs.Set{})
	})}
}

// Holds checks a portable set, and makes it this machine's own.
func (c *Checker) Holds(set *inputs.Set) bool {
	if !Unveil(c.cache.World, set) {
		return false
	} else if len(set.Files)+len(set.Dirs) == 0 {
		return true
	}
	c.Known().LendTo(set)
	holds, costly := c.cache.World.Holds(set)
	if costly {
		c.Remember(set)
	}
	return holds
}

// Remember keeps the stamps of a set that holds.
func (c *Checker) Remember(set *inputs.Set) {
	c.cache.Store.Put(knownKey, (&cache.Entry{Inputs: c.Known().After(set).Set}).Encode())
}
