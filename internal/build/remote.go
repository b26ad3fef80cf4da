package build

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/remote"
	"github.com/kernkiln/kernkiln/internal/toolchain"
)

// fetch gives the node its outputs from the server's cache, and keeps them in the local one.
func (b *build) fetch(ctx context.Context, n *node, keys []digest.Digest) (bool, error) {
	entry, at := b.Remote.Find(ctx, keys...)
	if entry == nil {
		return false, nil
	}
	found, err := b.restore(n, keys, func(key digest.Digest) (*cache.Entry, bool) { return entry, key == keys[at] })
	if found {
		if entry.Stdout+entry.Stderr != "" {
			keys = keys[:at+1] // a diagnostic is kept only for the same line numbers
		}
		b.upkeep.Go(func() { b.Call.Cache.Put(entry, keys[at:]...) })
	}
	return found, err
}

// worthSending is how long a stage must take to repay its transfers and the check of the worker's tool.
const worthSending = 500 * time.Millisecond

func (b *build) paysToSend(n *node) bool {
	return b.history.expectedTime(n) >= worthSending && b.Remote.Executes() && os.Getenv("LD_PRELOAD") == ""
}

// newStage starts a step's stage for a worker.
func (b *build) newStage(n *node, tool *toolchain.Tool, dir string) *remote.Stage {
	stage := &remote.Stage{Tool: tool.Path, Identity: tool.Identity, Toolkit: b.Call.Toolkit, Dir: dir, Timeout: b.Watch.Timeout}
	stage.Unchanged = func() bool {
		holds, _ := b.Call.World.Holds(clone(tool.Inputs))
		return holds
	}
	for _, assignment := range b.Call.Environment() {
		if !strings.HasPrefix(assignment, "LD_") {
			stage.Env = append(stage.Env, b.Call.World.Anchors.Expand(assignment))
		}
	}
	for _, port := range n.needed() {
		stage.Outputs = append(stage.Outputs, port.Name)
	}
	return stage
}

// deviceStage restates a command for a worker, or returns nil if its output could differ there or it would not pay.
func (b *build) deviceStage(n *node, c command, dir string) *remote.Stage {
	if n.Kind != plan.Cicc && n.Kind != plan.Ptxas || !b.paysToSend(n) {
		return nil
	}
	tool, err := b.tool(n)
	// Debug information names the current directory, unless that is trimmed, and may quote the sources.
	trimmed := slices.Contains(c.env, "PWD="+anyCwd)
	if err != nil || tool.Inputs == nil || c.cwd != dir && !trimmed || slices.Contains(n.Args, showSource) {
		return nil
	}
	stage := b.newStage(n, tool, dir)
	for _, arg := range c.args {
		stage.Args = append(stage.Args, strings.ReplaceAll(arg, dir, ""))
	}
	if libdevice := plan.After(n.Args, plan.LibdeviceOption); libdevice != "" {
		stage.Companions = []string{libdevice}
	}
	if trimmed {
		stage.Env = append(stage.Env, "PWD="+anyCwd)
	}
	for _, port := range n.Reads {
		stage.Inputs = append(stage.Inputs, port.Name)
	}
	return stage
}

// executeAnywhere is execute for a command that a worker may run instead, as a stage that is not nil, with no slot of this machine's.
func (b *build) executeAnywhere(ctx context.Context, n *node, c command, stage *remote.Stage) (output, error) {
	if stage == nil {
		return b.execute(ctx, n, c)
	}
	b.nodes[n.index].started.Store(true)
	defer n.expected.Pause()()
	before, began := n.record, time.Now()
	onWorker, recall := context.WithCancel(ctx)
	defer recall()
	spare := b.newStandby(ctx, n, c, recall)
	stage.Queued = spare.queued
	end := b.Console.begin(filepath.Base(b.watch(n, false).Subject) + " " + n.Label() + " (remote)")
	result := b.Remote.Run(onWorker, stage)
	end()
	if spare.ranInstead() {
		return spare.out, spare.err
	}
	n.record = before
	if result == nil || slices.ContainsFunc(result.Left, n.isStray) {
		return b.execute(ctx, n, c)
	}
	for _, name := range stage.Outputs {
		if err := rewrite(stage.Dir+name, result.Files[name]); err != nil {
			return output{}, err
		}
	}
	r := &n.record
	r.Origin, r.Start, r.Wall = journal.Remote, began.Sub(b.Call.Start), time.Since(began)
	r.Saved = cmp.Or(result.Took, r.Wall)
	return output{proc.Result{Wall: r.Saved}, result.Stdout, result.Stderr}, nil
}

// standby runs a stage here if it has waited long in the server's queue, and a slot
// comes free before a worker does. So a full or empty pool leaves no core idle.
type standby struct {
	patience time.Duration
	run      func()
	dismiss  context.CancelFunc
	timer    *time.Timer
	done     chan struct{}

	// settle decides once who does the work.
	settle sync.Once
	here   bool
	out    output
	err    error
}

func (b *build) newStandby(ctx context.Context, n *node, c command, recall func()) *standby {
	s := &standby{patience: b.Call.Config.Remote.Timeout, done: make(chan struct{})}
	ctx, s.dismiss = context.WithCancel(ctx)
	withSlot := c
	withSlot.shortcut = func(ctx context.Context, watch proc.Watch) (output, bool) {
		if s.settle.Do(func() { s.here = true }); !s.here {
			return output{}, true
		}
		if recall(); c.shortcut == nil {
			return output{}, false
		}
		return c.shortcut(ctx, watch)
	}
	s.run = func() {
		defer close(s.done)
		s.out, s.err = b.execute(ctx, n, withSlot)
	}
	return s
}

func (s *standby) queued(waiting bool) {
	if waiting && s.timer == nil {
		s.timer = time.AfterFunc(s.patience, s.run)
	} else if !waiting && s.timer != nil {
		s.standDown()
	}
}

func (s *standby) standDown() { s.settle.Do(s.dismiss) }

// ranInstead waits for the stage, if it is running here.
func (s *standby) ranInstead() bool {
	defer s.dismiss()
	if s.standDown(); s.timer != nil && !s.timer.Stop() {
		<-s.done
	}
	return s.here
}
