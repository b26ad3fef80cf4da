package triage

import (
	"context"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/reduce"
)

// findFlags finds the inputs and flags that the failure needs, and tells its causes from what the source needs to compile.
func (s *session) findFlags(ctx context.Context) {
	if len(s.best.flags) > 0 {
		s.say("finding which of %d flags matter", len(s.best.flags))
	}
	// Learning whether the stages alone fail costs a trial, which only a search of several flags repays.
	if len(s.best.flags) > 2 {
		s.tryStaging(ctx)
	}
	for {
		found := s.fewestFlags(ctx, s.oneArchitecture(ctx, s.fewestInputs(ctx, s.best)), s.failsQuickest, nil)
		o := s.confirm(ctx, found)
		if o.cancelled || s.same(o) {
			s.best = found
			break
		} else if !s.slowDown() {
			break
		}
	}
	s.result.Needs = []string{}
	for i, flag := range s.best.flags {
		without := func(c command) command { return c.withFlags(c.flags.without(flag)) }
		o := s.quickest(ctx, s.best.withFlags(slices.Delete(slices.Clone(s.best.flags), i, i+1)))
		switch {
		case flag.Is(hostOption):
			s.result.HostCompilerMatters = o.passed(s.baseline.stage)
		case o.passed(s.baseline.stage) || o.cancelled:
			s.causes = append(s.causes, flag)
		default:
			s.result.Needs = append(s.result.Needs, spell(flag))
		}
		if o.succeeded() && !flag.Is(contextOptions...) && s.cure == nil {
			s.cure = without
		}
	}
	if s.result.HostCompilerMatters && s.cure == nil {
		s.cure = func(c command) command { return c.withFlags(c.flags.withoutOptions(hostOption)) }
	}
	if s.result.Flags, s.result.FlagsMinimal = s.causes.spelled(), ctx.Err() == nil; len(s.causes) > 0 && s.result.FlagsMinimal {
		s.say("it needs %s", strings.Join(s.result.Flags, " "))
	}
}

// fewestInputs also stops a command that links before it does, if the failure comes earlier.
func (s *session) fewestInputs(ctx context.Context, c command) command {
	withInputs := func(inputs []string) command {
		fewer := c
		fewer.inputs = inputs
		return fewer
	}
	inLinking := slices.Contains([]plan.Kind{plan.Nvlink, plan.Link, plan.Archive}, plan.Kind(s.baseline.stage))
	if c.driver != nvrtc && !inLinking && cmdline.ParseText(c.phase).Links() {
		compile := withInputs(slices.DeleteFunc(slices.Clone(c.inputs), func(input string) bool { return !isSource(input) }))
		if compile.phase = []string{"-c"}; compile.validate() == nil && s.fails(ctx, compile) {
			c = compile
		}
	}
	search := reduce.Search[[]string]{Jobs: s.jobs, Test: func(ctx context.Context, inputs []string) bool {
		return len(inputs) > 0 && s.fails(ctx, withInputs(inputs))
	}}
	return withInputs(reduce.Subset(ctx, search, c.inputs, func(string) bool { return true }))
}

// oneArchitecture tries first to drop the architectures that did not fail, since each adds to every trial.
func (s *session) oneArchitecture(ctx context.Context, c command) command {
	_, failing, known := strings.Cut(s.baseline.arch, "_")
	one := c.withFlags(slices.DeleteFunc(slices.Clone(c.flags), func(flag cmdline.Arg) bool {
		return flag.Is("generate-code") && !strings.Contains(flag.Value, "_"+failing)
	}))
	if known && len(one.flags) < len(c.flags) && s.failsQuickest(ctx, one) {
		return one
	}
	return c
}

// fewestFlags drops the likely causes first, and keeps the include paths and macros meanwhile, so that halving works.
func (s *session) fewestFlags(ctx context.Context, c command, fails func(context.Context, command) bool, keep flags) command {
	search := reduce.Search[[]cmdline.Arg]{Jobs: s.jobs, Test: func(ctx context.Context, fewer []cmdline.Arg) bool {
		return fails(ctx, c.withFlags(fewer))
	}}
	droppable := func(flag cmdline.Arg) bool { return !slices.Contains(keep.spelled(), spell(flag)) }
	fewer := reduce.Subset(ctx, search, c.flags, func(flag cmdline.Arg) bool { return droppable(flag) && !flag.Is(contextOptions...) })
	return c.withFlags(reduce.Subset(ctx, search, fewer, droppable))
}
