package build

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/internal/plan"
)

// guess is a new architecture's cicc, started on the text of an older one while its own is still being
// preprocessed. Within a generation, such as sm_80 and sm_86, the two are mostly the same. A nil one does nothing.
type guess struct {
	*build
	node *node
}

// guessAt returns once the guess has started, or can no longer gain.
func (b *build) guessAt(ctx context.Context, n *node) *guess {
	if !b.Call.Config.Incremental || !b.history.isNewCicc(n) {
		return nil
	}
	sibling := b.olderSibling(n)
	if sibling == nil {
		return nil
	}
	step, own := *n.Step, n.Read(".ii")
	step.Reads = slices.Clone(step.Reads)
	step.Reads[slices.Index(step.Reads, own)].File = sibling.Read(".ii").File
	for _, port := range step.Reads {
		select {
		case <-b.nodeOf(own.File.By).done:
			return nil
		case <-b.nodeOf(port.File.By).done:
			if b.nodeOf(port.File.By).err != nil {
				return nil
			}
		}
	}
	g := &node{Step: &step, index: n.index, priority: n.priority, record: n.record, expected: b.Scheduler.Expect(n.priority), done: make(chan struct{})}
	ctx, g.cancel = context.WithCancel(ctx)
	go func() {
		defer b.handOver(g)
		g.err = b.perform(ctx, g)
	}()
	return &guess{b, g}
}

// olderSibling returns the nearest cicc below a new one, in its generation, or nil.
func (b *build) olderSibling(n *node) (nearest *node) {
	for _, other := range b.nodes {
		gap := archNumber(n) - archNumber(other)
		related := other.Kind == plan.Cicc && other.Source == n.Source && !b.history.isNewCicc(other) && gap >= 0 && gap <= archNumber(n)%10
		if related && (nearest == nil || archNumber(other) > archNumber(nearest)) {
			nearest = other
		}
	}
	return nearest
}

func archNumber(n *node) int {
	number, _ := strconv.Atoi(strings.TrimRight(strings.TrimPrefix(n.Arch, "compute_"), "af"))
	return number
}

// servesFor gives the node the guess's result, if the two texts have proved to be the same.
func (g *guess) servesFor(n *node) bool {
	if g == nil {
		return false
	}
	if g.artifact(n.Read(".ii")).source.sums != g.artifact(g.node.Read(".ii")).source.sums {
		g.abandon()
		return false
	}
	defer n.expected.Pause()()
	<-g.node.done
	n.err, n.stdout, n.stderr, n.record, n.facts = g.node.err, g.node.stdout, g.node.stderr, g.node.record, g.node.facts
	return true
}

// abandon waits, because the guess would otherwise write over the outputs of the true run.
func (g *guess) abandon() {
	if g != nil {
		g.node.cancel()
		<-g.node.done
	}
}
