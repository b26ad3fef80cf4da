// Package build runs a plan: each step as soon as its inputs exist, and only if no cache has its result.
package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/remote"
	"github.com/kernkiln/kernkiln/internal/sched"
	"github.com/kernkiln/kernkiln/internal/toolchain"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// Context is what a build needs of the call around it.
type Context struct {
	Call      *call.Call
	Work      *workdir.Dir
	Scheduler *sched.Scheduler
	Console   *Console
	Remote    *remote.Server
	// Watch has the limits and the advice that every stage's watchdog shares.
	Watch proc.Watch
}

type build struct {
	Context
	plan    *plan.Plan
	nodes   []*node
	env     []string
	finder  toolchain.Finder
	paths   paths
	history *history

	// upkeep is the work that nothing waits for, such as storing results.
	upkeep sync.WaitGroup
	// running is done once every step has ended.
	running context.Context
	// tools and probes are each worked out once, by whichever step asks first.
	memos     sync.Map
	artifacts sync.Map // *plan.File → *artifact
	evidence  evidence
}

// node is a step and the state of its run.
type node struct {
	*plan.Step
	index int
	// after are the steps that it waits for, and unfinished counts them; next are those that wait for it.
	after, next []*node
	unfinished  atomic.Int32
	// started says that it has had its slot, or has ended without one.
	started  atomic.Bool
	priority time.Duration
	cancel   context.CancelFunc
	expected *sched.Expectation

	done chan struct{}
	err  error
	// The fields below belong to the step's goroutine until done is closed.
	stdout, stderr string
	// exact forbids a result made from the same tokens in other places.
	exact  bool
	record journal.Stage
	facts  stepFacts
}

// artifact is a file that a step has written.
type artifact struct {
	path   string
	digest digest.Digest
	// stale says that its line markers are those of an earlier text with the same tokens.
	stale bool
	// source is set for preprocessed text.
	source *sourceText
}

// failure is a step that ran and did not succeed.
type failure struct {
	proc.Result
}

func (f *failure) Error() string { return fmt.Sprintf("exit status %d", f.Status) }

var errSkipped = errors.New("an earlier step failed")

// Run builds a rewritten plan, fills in the record and returns the exit status.
// The error is a *plan.Unsupported if the command must go to plain nvcc after all.
func Run(ctx context.Context, c Context, p *plan.Plan, record *journal.Record) (int, error) {
	b := &build{Context: c, plan: p, env: c.Work.Environ(slices.Concat(os.Environ(), p.Env)), paths: newPaths(c.Call)}
	b.finder = toolchain.Finder{World: c.Call.World, Began: c.Call.Began, Path: p.Getenv("PATH")}
	b.history = loadHistory(c.Call)
	defer b.upkeep.Wait()
	var ended context.CancelFunc
	b.running, ended = context.WithCancel(ctx)
	b.link()
	b.upkeep.Go(b.observeCall)
	var steps sync.WaitGroup
	contexts := make([]context.Context, len(b.nodes))
	for i, n := range b.nodes {
		contexts[i], n.cancel = context.WithCancel(ctx)
		defer n.cancel()
	}
	for i, n := range b.nodes {
		steps.Go(func() { b.runNode(contexts[i], n) })
	}
	succeeded, err := b.report()
	steps.Wait()
	ended()
	if unsupported, ok := errors.AsType[*plan.Unsupported](err); ok && ctx.Err() == nil {
		return 0, unsupported
	}
	var delivered []delivery
	if ctx.Err() == nil {
		var undelivered error
		delivered, undelivered = b.deliver(b.nodes[:succeeded])
		if err == nil {
			err = undelivered
		}
	} else if err == nil {
		err = ctx.Err()
	}
	b.upkeep.Wait()
	b.describe(record)
	if err == nil {
		record.NotStored = b.storeCall(delivered, record)
	}
	b.saveHistory()
	return b.statusOf(ctx, err), nil
}

func (b *build) statusOf(ctx context.Context, err error) int {
	if failed, ok := errors.AsType[*failure](err); ok {
		return failed.Status
	}
	if err == nil {
		return 0
	}
	if ctx.Err() == nil {
		b.Console.Say("kernkiln: " + err.Error())
	}
	return 1
}

// link makes the nodes, and ranks each by the longest path from it to the end.
func (b *build) link() {
	for i, step := range b.plan.Steps {
		n := &node{Step: step, index: i, done: make(chan struct{})}
		n.record = journal.Stage{Kind: string(step.Kind), Arch: step.Arch, Source: step.Source}
		for _, port := range step.Reads {
			if before := b.nodeOf(port.File.By); !slices.Contains(n.after, before) {
				n.after, before.next = append(n.after, before), append(before.next, n)
				n.unfinished.Add(1)
			}
		}
		b.nodes = append(b.nodes, n)
	}
	for _, n := range slices.Backward(b.nodes) {
		n.priority += b.history.rank(n)
		for _, before := range n.after {
			before.priority = max(before.priority, n.priority)
		}
		if len(n.after) == 0 {
			n.expected = b.Scheduler.Expect(n.priority)
		}
	}
}

// handOver passes a finished step's place to those that can now start, before a lesser one takes it.
func (b *build) handOver(n *node) {
	for _, next := range n.next {
		if next.unfinished.Add(-1) == 0 {
			next.expected = b.Scheduler.Expect(next.priority)
		}
	}
	n.started.Store(true)
	n.expected.Pause()
	close(n.done)
}

func (b *build) runNode(ctx context.Context, n *node) {
	defer b.handOver(n)
	guess := b.guessAt(ctx, n)
	defer guess.abandon()
	for _, before := range n.after {
		if <-before.done; before.err != nil {
			n.err = errSkipped
		}
	}
	if n.err != nil {
		return
	}
	if !guess.servesFor(n) {
		n.err = b.perform(ctx, n)
	}
	if n.err == nil {
		return
	}
	// nvcc would have run the steps before this one, and printed what they say. A limit ends them all.
	first := n.index
	if failed, ok := errors.AsType[*failure](n.err); ok && (failed.Ended == proc.TimedOut || failed.Ended == proc.OverMemory) {
		first = 0
	} else if ctx.Err() != nil {
		n.err = errSkipped
	}
	for _, later := range b.nodes[first:] {
		later.cancel()
	}
}

func (b *build) perform(ctx context.Context, n *node) error {
	switch n.Kind {
	case plan.Preprocess:
		return b.preprocess(ctx, n)
	case plan.Dependencies:
		return b.listDependencies(n)
	case plan.ModuleID:
		return b.nameModule(n)
	case plan.Cudafe, plan.Cicc:
		return b.runFrontEnd(ctx, n)
	case plan.Ptxas, plan.Fatbinary:
		return b.runBackEnd(ctx, n)
	case plan.Host:
		return b.withTruePlaces(ctx, n, b.compileHost)
	case plan.Assemble:
		return b.withTruePlaces(ctx, n, b.assemble)
	default:
		return b.runUncached(ctx, n)
	}
}

// withTruePlaces runs a step again if it printed something about text whose line numbers are stale.
func (b *build) withTruePlaces(ctx context.Context, n *node, run func(context.Context, *node) error) error {
	err := run(ctx, n)
	stale := slices.DeleteFunc(slices.Clone(n.Reads), func(port plan.Port) bool { return !b.artifact(port).stale })
	if len(stale) == 0 || !n.exact && n.stdout+n.stderr == "" || ctx.Err() != nil {
		return err
	}
	for _, port := range stale {
		before := b.nodeOf(port.File.By)
		again := &node{Step: before.Step, index: before.index, priority: n.priority, exact: true, record: before.record, expected: n.expected}
		if err := b.perform(ctx, again); err != nil {
			n.stdout, n.stderr = again.stdout, again.stderr
			return err
		}
		before.record = again.record
	}
	return run(ctx, n)
}

// report prints each step's streams in nvcc's order, up to the first failure,
// and returns how many steps came before that.
func (b *build) report() (succeeded int, err error) {
	b.print(b.plan.Stdout, b.plan.Stderr)
	for i, n := range b.nodes {
		<-n.done
		if err == nil && n.err != nil {
			succeeded, err = i, n.err
		}
		if _, unsupported := errors.AsType[*plan.Unsupported](n.err); unsupported {
			return succeeded, n.err
		}
		if !errors.Is(n.err, errSkipped) {
			b.print(n.stdout, n.stderr)
		}
		if n.err != nil && !errors.Is(n.err, errSkipped) {
			return succeeded, n.err
		}
	}
	if err != nil {
		return succeeded, err
	}
	return len(b.nodes), nil
}

func (b *build) print(stdout, stderr string) {
	b.evidence.stdout.WriteString(stdout)
	b.evidence.stderr.WriteString(stderr)
	b.Console.Print(stdout, stderr)
}

func (b *build) nodeOf(step *plan.Step) *node { return b.nodes[slices.Index(b.plan.Steps, step)] }

func (b *build) artifact(port plan.Port) *artifact {
	value, _ := b.artifacts.Load(port.File)
	found, _ := value.(*artifact)
	return found
}

// whenIdle puts upkeep off until no step of this call wants a core. On a few cores that is near the end, beside the last stage.
func (b *build) whenIdle(work func()) {
	b.upkeep.Go(func() {
		if slot, err := b.Scheduler.Acquire(b.running, sched.Request{}); err == nil {
			defer slot.Release()
		}
		work()
	})
}

// once returns the result of work under a key, which runs at most once in a build.
func once[T any](b *build, key string, work func() (T, error)) (T, error) {
	memo, _ := b.memos.LoadOrStore(key, sync.OnceValues(work))
	return memo.(func() (T, error))()
}
