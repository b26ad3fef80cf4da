package build

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/pptext"
)

// history is what is remembered of the last compile of an output. It guides
// scheduling and explains a run; it never decides whether a result is used.
type history struct {
	Flags, Environment []string
	Steps              map[string]stepFacts

	key    digest.Digest
	inputs *inputs.Set
}

type stepFacts struct {
	Tool  digest.Digest
	Args  []string
	Reads map[string]pptext.Sums
	Wall  time.Duration
	Peak  int64
	Noisy bool
}

func factsOf(a *action) stepFacts {
	return stepFacts{Tool: a.tool.Identity, Args: a.args, Reads: a.reads}
}

func (n *node) id() string { return fmt.Sprint(n.Source, " ", n.Label()) }

func loadHistory(c *call.Call) *history {
	collapse := func(paths []string) string { return c.World.Anchors.Collapse(strings.Join(paths, "\n")) }
	h := &history{key: digest.NewKey("history").Add(c.Place(), collapse(c.Command.Inputs()), collapse(c.Command.Outputs())).Sum()}
	if entry, ok := c.Cache.Newest(h.key); ok && json.Unmarshal([]byte(entry.Note), h) == nil {
		h.inputs = entry.Inputs
	}
	return h
}

func (b *build) saveHistory() {
	next := history{Flags: b.Call.Flags(), Environment: b.Call.Environment(), Steps: map[string]stepFacts{}}
	for _, n := range b.nodes {
		before, facts := b.history.Steps[n.id()], n.facts
		facts.Wall, facts.Peak, facts.Noisy = cmp.Or(before.Wall, n.record.Saved), before.Peak, n.stderr != ""
		if n.err != nil {
			facts = before
			facts.Peak = max(before.Peak, n.record.Peak)
		} else if n.record.Origin == journal.Ran {
			facts.Wall, facts.Peak = n.record.Wall, n.record.Peak
			if n.record.Shortcut != "" { // the next run may have to do without it
				facts.Wall, facts.Peak = max(facts.Wall, before.Wall), max(facts.Peak, before.Peak)
			}
		}
		next.Steps[n.id()] = facts
	}
	set, _ := b.observed()
	note, _ := json.Marshal(next) // plain data always encodes
	b.Call.Cache.Store.Put(b.history.key, (&cache.Entry{Inputs: set, Note: string(note)}).Encode())
}

// usualTimes rank the steps of a source that has never been compiled.
var usualTimes = map[plan.Kind]time.Duration{
	plan.Preprocess: 200 * time.Millisecond, plan.Cudafe: 1200 * time.Millisecond, plan.Cicc: 1500 * time.Millisecond,
	plan.Ptxas: 700 * time.Millisecond, plan.Host: 1500 * time.Millisecond, plan.Other: time.Second,
}

func (h *history) expectedTime(n *node) time.Duration {
	return cmp.Or(h.Steps[n.id()].Wall, h.slowestSibling(n)*3/2, usualTimes[n.Kind], 10*time.Millisecond)
}

// rank is a step's weight in the schedule. A new architecture is sure to run, while its siblings may be cached, so it goes far above them.
func (h *history) rank(n *node) time.Duration {
	return cmp.Or(h.Steps[n.id()].Wall, h.slowestSibling(n)*3, h.expectedTime(n))
}

// slowestSibling is the longest time of this kind of step for any architecture, or zero.
func (h *history) slowestSibling(n *node) (slowest time.Duration) {
	for id, facts := range h.Steps {
		if strings.HasPrefix(id, fmt.Sprint(n.Source, " ", n.Kind, " for ")) {
			slowest = max(slowest, facts.Wall)
		}
	}
	return slowest
}

// isNewCicc reports whether a step is the cicc of an architecture that the last compile did not have.
func (h *history) isNewCicc(n *node) bool {
	_, known := h.Steps[n.id()]
	return n.Kind == plan.Cicc && !known && len(h.Steps) > 0
}

// With no history, memory is guessed from the size of the input. The factors are
// a little above those measured on the C++ library and on Thrust.
const (
	baseMemory         = 64 << 20
	memoryPerInputByte = 80
)

func (b *build) expectedMemory(n *node) int64 {
	if peak := b.history.Steps[n.id()].Peak; peak > 0 {
		return peak + peak/10
	}
	memory := int64(baseMemory)
	for _, port := range n.Reads {
		if info, err := os.Stat(b.artifact(port).path); err == nil && slices.Contains([]plan.Kind{plan.Cudafe, plan.Cicc, plan.Ptxas, plan.Host}, n.Kind) {
			memory += memoryPerInputByte * info.Size()
		}
	}
	return memory
}
