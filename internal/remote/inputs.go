package remote

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
)

// portable encodes an entry for other machines: with no stamps, which mean nothing
// there, and with the values of variables hashed, since any of them may be a secret.
func portable(entry *cache.Entry) []byte {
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

// holds checks a portable set, and makes it this machine's own.
func (s *Server) holds(set *inputs.Set) bool {
	set.ForgetStamps()
	for i, condition := range set.Conditions {
		if set.Conditions[i].Value = s.cache.World.Value(condition.Name); veil(set.Conditions[i].Value) != condition.Value {
			return false
		}
	}
	if len(set.Files)+len(set.Dirs) == 0 {
		return true
	}
	known := s.knownInputs()
	set.BorrowStamps(known)
	parts := []*inputs.Set{{Dirs: set.Dirs}}
	for files := range slices.Chunk(set.Files, len(set.Files)/runtime.GOMAXPROCS(0)+minPart) {
		parts = append(parts, &inputs.Set{Files: files})
	}
	var changed, costly atomic.Bool
	var checks sync.WaitGroup
	for _, part := range parts {
		checks.Go(func() {
			holds, refresh := s.cache.World.Holds(part)
			changed.CompareAndSwap(false, !holds)
			costly.CompareAndSwap(false, refresh)
		})
	}
	if checks.Wait(); costly.Load() && !changed.Load() {
		s.rememberInputs(set, known)
	}
	return !changed.Load()
}

const (
	// minPart is the fewest files that are worth a goroutine.
	minPart = 32
	// maxKnown covers the headers of a large project, and still loads in about a millisecond.
	maxKnown = 4096
)

// knownKey names the stamps of the files that were last hashed here. With them, a
// header is read once for a machine, and not once for each source that includes it.
var knownKey = digest.NewKey("inputs of remote entries").Sum()

func (s *Server) knownInputs() *inputs.Set {
	if entry, ok := s.cache.Newest(knownKey); ok {
		return entry.Inputs
	}
	return &inputs.Set{}
}

func (s *Server) rememberInputs(set, known *inputs.Set) {
	seen := map[string]bool{}
	files := slices.DeleteFunc(slices.Concat(set.Files, known.Files), func(file inputs.File) bool {
		repeated := seen[file.Path]
		seen[file.Path] = true
		return repeated
	})
	merged := &inputs.Set{Files: files[:min(len(files), maxKnown)], Dirs: set.Dirs}
	s.cache.Store.Put(knownKey, (&cache.Entry{Inputs: merged}).Encode())
}
