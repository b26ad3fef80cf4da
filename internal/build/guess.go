package build

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
)

// guess is a new architecture's cicc or ptxas, started on an older one's input while its own is still being made.
// The text of sm_86 is mostly that of sm_80, and its PTX mostly differs in one line. A nil one does nothing.
type guess struct {
	*build
	node *node
	// input indexes the read that was guessed.
	input int
}

// guessAt returns once the guess has started, or can no longer gain.
func (b *build) guessAt(ctx context.Context, n *node) *guess {
	input, like := b.likelyInput(n)
	if like == nil || !b.Call.Config.Incremental {
		return nil
	}
	step, own := *n.Step, b.nodeOf(n.Reads[input].File.By)
	step.Reads = slices.Clone(step.Reads)
	step.Reads[input].File = like
	for _, port := range step.Reads {
		select {
		case <-own.done:
			return nil
		case <-b.nodeOf(port.File.By).done:
			if b.nodeOf(port.File.By).err != nil {
				return nil
			}
		}
	}
	if !b.Scheduler.HasSpare() || n.Kind == plan.Ptxas && !b.retarget(&step.Reads[input], own.Arch) {
		return nil
	}
	g := &node{Step: &step, index: n.index, priority: n.priority, record: n.record, expected: b.Scheduler.Expect(n.priority), done: make(chan struct{})}
	ctx, g.cancel = context.WithCancel(ctx)
	go func() {
		defer b.handOver(g)
		g.err = b.perform(ctx, g)
	}()
	return &guess{b, g, input}
}

// likelyInput returns which of a step's reads can be guessed, and from which file; or nil.
func (b *build) likelyInput(n *node) (input int, like *plan.File) {
	if text := n.Read(".ii"); b.history.isNewCicc(n) {
		// The toolkit's own headers differ between generations.
		if sibling := b.nearestOldCicc(n); sibling != nil && archNumber(sibling)/10 == archNumber(n)/10 {
			return slices.Index(n.Reads, text), sibling.Read(".ii").File
		}
	} else if ptx := n.Read(".ptx"); n.Kind == plan.Ptxas && ptx.File != nil && b.history.isNewCicc(b.nodeOf(ptx.File.By)) {
		if sibling := b.nearestOldCicc(b.nodeOf(ptx.File.By)); sibling != nil {
			return slices.Index(n.Reads, ptx), sibling.Written(".ptx").File
		}
	}
	return 0, nil
}

// nearestOldCicc prefers one of the same generation.
func (b *build) nearestOldCicc(n *node) (nearest *node) {
	distance := func(other *node) int {
		apart := archNumber(n) - archNumber(other) + 100*(archNumber(n)/10-archNumber(other)/10)
		return max(apart, -apart)
	}
	for _, other := range b.nodes {
		if other.Kind == plan.Cicc && other.Source == n.Source && !b.history.isNewCicc(other) && (nearest == nil || distance(other) < distance(nearest)) {
			nearest = other
		}
	}
	return nearest
}

func archNumber(n *node) int {
	number, _ := strconv.Atoi(strings.TrimRight(strings.TrimPrefix(n.Arch, "compute_"), "af"))
	return number
}

// retarget turns a port to a copy of its PTX that names another architecture.
func (b *build) retarget(port *plan.Port, arch string) bool {
	directive := func(arch string) []byte { return []byte("\n.target sm_" + strings.TrimPrefix(arch, "compute_")) }
	ptx, err := os.ReadFile(b.artifact(*port).path)
	ptx = bytes.Replace(ptx, directive(port.File.By.Arch), directive(arch), 1)
	dir, noDir := b.stepDir()
	if err != nil || noDir != nil || rewrite(dir+port.Name, ptx) != nil {
		return false
	}
	port.File = &plan.File{Name: port.File.Name, By: port.File.By}
	b.artifacts.Store(port.File, &artifact{path: dir + port.Name, digest: digest.Of(ptx)})
	return true
}

// servesFor gives the node the guess's result, if the two inputs have proved to be the same.
func (g *guess) servesFor(n *node) bool {
	if g == nil {
		return false
	}
	own, guessed := g.artifact(n.Reads[g.input]), g.artifact(g.node.Reads[g.input])
	if own.digest != guessed.digest || own.source != nil && own.source.sums != guessed.source.sums {
		g.abandon()
		return false
	}
	defer n.expected.Pause()()
	<-g.node.done
	n.err, n.stdout, n.stderr, n.record, n.facts = g.node.err, g.node.stdout, g.node.stderr, g.node.record, g.node.facts
	if n.record.Origin == journal.Ran {
		n.record.Shortcut = cmp.Or(n.record.Shortcut, "started early")
	}
	return true
}

// abandon waits, because the guess would otherwise write over the outputs of the true run.
func (g *guess) abandon() {
	if g != nil {
		g.node.cancel()
		<-g.node.done
	}
}
