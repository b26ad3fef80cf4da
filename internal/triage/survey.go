package triage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kernkiln/kernkiln/internal/plan"
)

// remedy is a change to a command that may avoid the failure.
type remedy struct {
	advice string
	change func(command) command
}

// verify makes a remedy the workaround if there is none yet, and the user's whole command succeeds with it.
func (s *session) verify(ctx context.Context, r remedy) {
	if s.result.Workaround == "" && s.lab.run(ctx, r.change(s.original), s.full).succeeded() {
		s.result.Workaround = r.advice
		s.say("verified a workaround: %s", r.advice)
	}
}

// tryRemovingCauses comes before the reduction, which may take the rest of the budget.
func (s *session) tryRemovingCauses(ctx context.Context) {
	if s.result.PathSensitive {
		moved, _ := copiesOf(s.original)
		advice := "compile from a short path of plain letters"
		if shortest := s.result.Path.ShortestFailing; shortest > 0 {
			advice = fmt.Sprintf("compile from a directory of fewer than %d characters", shortest)
		}
		for _, c := range moved {
			s.verify(ctx, remedy{advice, func(command) command { return c }})
		}
	}
	// A macro or a header that hides the failing code is the last resort.
	for _, flag := range s.causes.withoutOptions(contextOptions...) {
		s.verify(ctx, remedy{"drop " + spell(flag), func(c command) command { return c.withFlags(c.flags.without(flag)) }})
	}
}

// milderFlags ask less of a stage, the least costly first.
var milderFlags = map[plan.Kind][]string{
	plan.Cicc:  {"-Xcicc=-O1", "-Ofc=min", "-Ofc=max", "-Xcicc=-O0", "-G"},
	plan.Ptxas: {"-Xptxas=-O2", "-Xptxas=-O1", "-Xptxas=-O0", "-G"},
	plan.Host:  {"-Xcompiler=-O1", "-Xcompiler=-O0"},
}

// survey tries other architectures, toolkits and flags on the reduced source, where trials cost least.
func (s *session) survey(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	s.say("trying other architectures, toolkits and workarounds")
	s.tryLongPath(ctx)
	var remedies []remedy
	if s.best.driver == nvcc {
		s.tryArchitectures(ctx)
		remedies = slices.Concat(s.promisingFlags(ctx), s.tryToolkits(ctx))
	}
	if s.result.HostCompilerMatters {
		remedies = append(remedies, remedy{"use nvcc's default host compiler", func(c command) command { return c.withFlags(c.flags.withoutOptions(hostOption)) }})
	}
	for _, flag := range s.causes {
		remedies = append(remedies, remedy{"drop " + spell(flag), func(c command) command { return c.withFlags(c.flags.without(flag)) }})
	}
	for _, r := range remedies {
		s.verify(ctx, r)
	}
}

func (s *session) tryLongPath(ctx context.Context) {
	const long = 240 // with the file's name, within Windows's limit
	if s.best.copy == nil || s.result.PathSensitive {
		return
	}
	copy := *s.best.copy
	if copy.dirLength = long; s.lab.run(ctx, s.best.withCopy(copy), s.hasty()).succeeded() {
		s.result.PathSensitive, s.result.Path = true, &PathFinding{Cause: "shortness", Length: long}
	}
}

// runAll runs commands at once, and returns their outcomes in order.
func (s *session) runAll(commands []command, run func(command) outcome) []outcome {
	outcomes := make([]outcome, len(commands))
	var group errgroup.Group
	group.SetLimit(s.jobs)
	for i, c := range commands {
		group.Go(func() error {
			outcomes[i] = run(c)
			return nil
		})
	}
	_ = group.Wait() // none returns an error
	return outcomes
}

func (s *session) variation(name string, o outcome) []Variation {
	switch {
	case o.cancelled:
		return nil
	case s.same(o):
		return []Variation{{name, fails}}
	case o.passed(s.baseline.stage):
		return []Variation{{name, passes}}
	}
	return []Variation{{name, failsOtherwise}}
}

// tryArchitectures tries the oldest, a middle and the newest that the toolkit has.
func (s *session) tryArchitectures(ctx context.Context) {
	all := slices.DeleteFunc(strings.Fields(s.ask(ctx, s.best.program, "--list-gpu-code")), func(word string) bool { return !strings.HasPrefix(word, "sm_") })
	if len(all) == 0 {
		return
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	archs := slices.Compact([]string{all[0], all[len(all)/2], all[len(all)-1]})
	var commands []command
	for _, arch := range archs {
		commands = append(commands, s.best.withFlags(s.best.flags.withoutOptions(archOptions...).plus("-arch="+arch)))
	}
	for i, o := range s.runAll(commands, func(c command) outcome { return s.quickest(ctx, c) }) {
		s.result.Architectures = append(s.result.Architectures, s.variation(archs[i], o)...)
		s.result.ArchSensitive = s.result.ArchSensitive || o.passed(s.baseline.stage)
	}
}

func (s *session) promisingFlags(ctx context.Context) (promising []remedy) {
	if s.result.Workaround != "" {
		return nil
	}
	var remedies []remedy
	var commands []command
	for _, flag := range milderFlags[plan.Kind(s.baseline.stage)] {
		add := func(c command) command { return c.withFlags(c.flags.plus(flag)) }
		remedies, commands = append(remedies, remedy{"add " + flag, add}), append(commands, add(s.best))
	}
	for i, o := range s.runAll(commands, func(c command) outcome { return s.quickest(ctx, c) }) {
		if o.succeeded() {
			promising = append(promising, remedies[i])
		}
	}
	return promising
}

func (s *session) tryToolkits(ctx context.Context) (promising []remedy) {
	toolkits := s.otherToolkits(ctx)
	var commands []command
	for _, toolkit := range toolkits {
		commands = append(commands, toolkit.use(s.best))
	}
	for i, o := range s.runAll(commands, func(c command) outcome { return s.lab.run(ctx, c, s.hasty()) }) {
		s.result.Toolkits = append(s.result.Toolkits, s.variation(toolkits[i].name, o)...)
		if o.succeeded() {
			promising = append(promising, remedy{"use " + toolkits[i].name, toolkits[i].use})
		}
	}
	return promising
}
