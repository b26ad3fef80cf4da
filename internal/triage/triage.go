// Package triage finds what makes a compile fail, and writes a small reproducer and a report.
//
// It varies one thing at a time: inputs, flags, path, source, architecture and toolkit. The search
// uses hasty trials, and each finding is then confirmed by the whole command under the full limits.
package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/docker/go-units"

	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/machine"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// Options are what the user asks for.
type Options struct {
	// Command starts with nvcc, nvc++ or rtc.
	Command []string
	// Out is the directory for the results; by default a new one named after the source.
	Out      string
	Budget   time.Duration
	Settings *config.Config
	// Progress prints one line. It may be called concurrently.
	Progress func(line string)
}

// Defaults. A trial's memory is also at most half of what is free.
const (
	DefaultBudget  = 10 * time.Minute
	DefaultTimeout = time.Minute
	defaultMemory  = 8 << 30
	maxBytes       = 1 << 62
)

// ErrSucceeds is the error for a command that does not fail.
var ErrSucceeds = errors.New("the command succeeds, so there is nothing to triage")

var errBudget = errors.New("the budget ran out")

// session is the state of one triage.
type session struct {
	Options
	lab    *lab
	began  time.Time
	result Result
	jobs   int
	// full holds the user's limits. patience, staged and lean say how much haste has proved safe.
	full     method
	patience int
	staged   bool
	lean     bool

	// original is the user's command, and baseline is what it did.
	original command
	baseline outcome
	// best is the smallest command known to fail the same, and shown is what it did when last run whole.
	best  command
	shown outcome
	// causes are the flags without which the stage passes.
	causes flags
	// cure, if set, is a change that makes best compile. Reduced source must still compile with it.
	cure func(command) command
	// tolerated are the errors and warnings that the source drew before it was reduced.
	tolerated []string
	saved     time.Time
	// outOfTime says that the reduction used up its share of the budget.
	outOfTime bool
	// bestSize is for the progress line.
	bestSize atomic.Int64
}

// Run triages a command and writes the results. When ctx ends, it writes and returns the best so far.
func Run(ctx context.Context, options Options) (*Result, error) {
	original, err := parseCommand(options.Command)
	if err != nil {
		return nil, err
	}
	s := &session{Options: options, original: original, best: original, began: time.Now(), patience: 1}
	if s.Out, err = outDir(s.Out, original); err != nil {
		return nil, err
	}
	// Paths are among the suspects, so trials run in the shortest one at hand.
	cacheDir := s.Settings.Dir
	if len(os.TempDir()) < len(cacheDir) {
		cacheDir = ""
	}
	work, err := workdir.New(cacheDir, os.TempDir(), s.Settings.Dir)
	if err != nil {
		return nil, err
	}
	defer work.Remove()
	forbidCoreDumps()
	ctx, cancel := context.WithTimeoutCause(ctx, s.Budget, errBudget)
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	s.lab = &lab{work: work, timeout: cmp.Or(s.Settings.Timeout, DefaultTimeout), lifetime: ctx, abort: abort}
	go s.heartbeat(ctx)
	if err := s.reproduce(ctx); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context){s.findFlags, s.findPath, s.tryRemovingCauses, s.reduceSource, s.survey} {
		if err := s.save(); err != nil {
			return nil, err
		}
		step(ctx)
	}
	s.result.Complete = ctx.Err() == nil && !s.outOfTime
	if err = s.save(); errors.Is(context.Cause(ctx), errCannotRun) {
		err = context.Cause(ctx)
	}
	return &s.result, err
}

func (s *session) say(format string, args ...any) { s.Progress(fmt.Sprintf(format, args...)) }

func (s *session) heartbeat(ctx context.Context) {
	for ticks := time.Tick(10 * time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		size := ""
		if bytes := s.bestSize.Load(); bytes > 0 {
			size = fmt.Sprintf(", %d bytes", bytes)
		}
		s.say("  %s of %s, trial %d%s", time.Since(s.began).Round(time.Second), s.Budget, s.lab.trials.Load(), size)
	}
}

func (s *session) reproduce(ctx context.Context) error {
	allowance := machine.ReadMemory().Available / 2
	s.full = method{memory: cmp.Or(s.Settings.MemoryLimit, min(defaultMemory, allowance))}
	s.say("running the command; a stage may take %s and %s", s.lab.timeout, units.BytesSize(float64(s.memoryCap())))
	s.baseline = s.lab.run(ctx, s.original, s.full)
	switch {
	case s.baseline.cancelled && errors.Is(context.Cause(ctx), errBudget):
		return fmt.Errorf("the budget ran out while %s was still running; raise --budget, or lower KERNKILN_TIMEOUT, which is %s", s.baseline.stage, s.lab.timeout)
	case s.baseline.cancelled:
		return context.Cause(ctx)
	case s.baseline.succeeded():
		return ErrSucceeds
	}
	s.shown = s.baseline
	s.jobs = int(max(1, min(int64(cmp.Or(s.Settings.Jobs, runtime.GOMAXPROCS(0))), allowance/s.hasty().memory)))
	s.result = Result{
		Format: formatVersion, Dir: s.Out, Symptom: s.baseline.symptom, Stage: s.baseline.stage, Arch: s.baseline.arch,
		Message: s.baseline.message, Signal: s.baseline.signal, Flags: s.original.flags.spelled(),
	}
	s.result.Compiler, s.result.HostCompiler = s.versions(ctx)
	s.say("%s", s.headline())
	return nil
}

func (s *session) memoryCap() int64 { return min(s.full.memory, addressSpace()) }

// hasty is the method of the search. A trial that hangs or fills memory would otherwise always reach the full limit.
func (s *session) hasty() method {
	const least, roomy = 512 << 20, 4 << 30
	m := method{memory: min(s.full.memory, int64(s.patience)*least)}
	if s.baseline.symptom != Memory {
		m.memory = min(s.full.memory, max(roomy, 2*s.baseline.peak))
	}
	if s.baseline.symptom == Hang {
		m.hasty, m.patience = s.baseline.stage, s.patience
		if s.baseline.stageLine == "" {
			m.hasty = string(s.original.driver) // no stage had been announced
		}
	}
	return m
}

func (s *session) hitsLimit() bool { return s.baseline.symptom == Hang || s.baseline.symptom == Memory }

func (s *session) same(o outcome) bool { return !o.cancelled && o.failure == s.baseline.failure }

// fails reports whether a hasty run of the whole command fails the same.
func (s *session) fails(ctx context.Context, c command) bool {
	return s.same(s.lab.run(ctx, c, s.hasty()))
}

// confirm runs a command that a hasty search has found under the full limits, where they could make a difference.
func (s *session) confirm(ctx context.Context, c command) outcome {
	if s.hitsLimit() {
		return s.lab.run(ctx, c, s.full)
	}
	return s.lab.run(ctx, c, s.hasty())
}

const flaky = "The failure does not show on every run, so these findings may be chance."

// slowDown gives up some haste after a finding was not confirmed. It reports false if none is left.
func (s *session) slowDown() bool {
	const mostPatience = 64
	switch {
	case s.hitsLimit() && s.patience < mostPatience:
		s.staged = s.staged && s.patience == 1
		s.patience *= 4
	case s.staged:
		s.staged = false
	default:
		s.note(flaky)
		return false
	}
	s.say("the whole command did not confirm that; searching again with more care")
	return true
}

// quickest runs a command with as few stages and headers as still tell whether it fails.
func (s *session) quickest(ctx context.Context, c command) outcome {
	m := s.hasty()
	if s.staged {
		m.upTo, m.lean = plan.Kind(s.baseline.stage), s.lean
	}
	return s.lab.run(ctx, c, m)
}

func (s *session) failsQuickest(ctx context.Context, c command) bool {
	return s.same(s.quickest(ctx, c))
}

// tryStaging learns whether the stages up to the failing one fail as the whole command does.
func (s *session) tryStaging(ctx context.Context) {
	s.staged = runtime.GOOS != "windows" && s.best.driver == nvcc && !s.result.PathSensitive &&
		len(s.best.inputs) == 1 && slices.Contains(stagedKinds, plan.Kind(s.baseline.stage))
	s.staged = s.staged && s.failsQuickest(ctx, s.best)
}
