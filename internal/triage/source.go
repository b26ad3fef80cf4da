package triage

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/reduce"
)

// reduceSource shrinks the copy of the source, and leaves time to confirm the result and for the survey.
func (s *session) reduceSource(ctx context.Context) {
	if s.best.copy == nil || ctx.Err() != nil {
		return
	}
	start := s.best
	s.result.Reduced = &Reduction{From: len(start.copy.text)}
	s.say("reducing %d bytes of source", len(start.copy.text))
	deadline, _ := ctx.Deadline()
	left := time.Until(deadline)
	share, cancel := context.WithTimeout(ctx, left-min(left/2, left/5+s.baseline.wall))
	defer cancel()
	defer func() { s.outOfTime = share.Err() != nil }()
	s.tryStaging(share)
	for {
		s.shrink(share)
		o := s.confirm(ctx, s.best)
		if s.isSound(ctx, s.best, o, s.hasty()) {
			s.shown, s.result.Reduced.Confirmed = o, true
			s.say("reduced it to %d bytes", len(s.best.copy.text))
		}
		if s.result.Reduced.Confirmed || ctx.Err() != nil {
			return
		}
		if s.best = start; !s.slowDown() || share.Err() != nil {
			return
		}
	}
}

// isSound reports whether a trial shows the failure, and no sign that reduction has broken the code otherwise.
func (s *session) isSound(ctx context.Context, c command, o outcome, m method) bool {
	isOld := func(o outcome) bool {
		return !slices.ContainsFunc(o.complaints, func(name string) bool { return !slices.Contains(s.tolerated, name) })
	}
	if !s.same(o) || !isOld(o) {
		return false
	}
	if s.cure == nil {
		return true
	}
	cured := s.lab.run(ctx, s.cure(c), m)
	return cured.succeeded() && isOld(cured)
}

func (s *session) staysSound(ctx context.Context, c command) bool {
	m := s.hasty()
	if s.staged && s.baseline.stage == string(plan.Ptxas) {
		m.upTo, m.lean = plan.Ptxas, s.lean // no later stage reads device code
	}
	return s.isSound(ctx, c, s.quickest(ctx, c), m)
}

var hasMacros = regexp.MustCompile(`(?m)^\s*#\s*(define|if|include\s*[^<\s])`)

// shrink reduces the source as it is written, and then what is left with its macros expanded.
func (s *session) shrink(ctx context.Context) {
	s.tolerate(ctx)
	s.best = s.reduceCopy(ctx, s.best, blamedLine(s.shown.log))
	if s.best.driver != nvcc || !hasMacros.MatchString(s.best.copy.text) && !s.best.flags.has("define-macro") {
		return
	}
	expanded := s.best.withText(s.lab.expand(ctx, s.best, s.hasty()))
	s.lean = false
	if expanded.copy.text != "" && s.staysSound(ctx, expanded) {
		s.keepIfSmaller(s.reduceCopy(ctx, expanded, 0))
	}
	s.noteLean(ctx, s.best)
}

var errorPlace = regexp.MustCompile(`(?m)reduced\.\w+[(:](\d+)\S* .*error`)

// blamedLine returns the line of the copy that the first error is at, or 0.
func blamedLine(log []string) (line int) {
	if parts := errorPlace.FindStringSubmatch(strings.Join(log, "\n")); parts != nil {
		line, _ = strconv.Atoi(parts[1])
	}
	return line
}

// tolerate learns which complaints the source drew before it was reduced.
func (s *session) tolerate(ctx context.Context) {
	s.tolerated = s.shown.complaints
	if s.cure == nil {
		return
	}
	cured := s.lab.run(ctx, s.cure(s.best), s.hasty())
	if s.tolerated = slices.Concat(s.tolerated, cured.complaints); !cured.succeeded() {
		s.cure = nil
	}
}

func (s *session) reduceCopy(ctx context.Context, c command, blamedLine int) command {
	s.noteLean(ctx, c)
	text := reduce.Source(ctx, reduce.Search[string]{
		Jobs: s.jobs,
		Test: func(ctx context.Context, text string) bool { return s.staysSound(ctx, c.withText(text)) },
		Improved: func(text string) {
			s.noteLean(ctx, c.withText(text))
			s.keepIfSmaller(c.withText(text))
		},
	}, c.copy.text, blamedLine)
	return s.fewestFlags(ctx, c.withText(text), s.staysSound, s.causes)
}

// noteLean learns whether the source can do without the runtime headers. Less of it then can too.
func (s *session) noteLean(ctx context.Context, c command) {
	s.lean = s.staged && !strings.Contains(c.copy.text, "#include")
	s.lean = s.lean && s.failsQuickest(ctx, c)
}

// keepIfSmaller saves as it goes, so that even a triage that is killed leaves its best.
func (s *session) keepIfSmaller(c command) {
	standsAlone := s.best.flags.has(includeOptions...) && !c.flags.has(includeOptions...)
	if len(c.copy.text) > len(s.best.copy.text) && !standsAlone {
		return
	}
	s.best = c
	s.bestSize.Store(int64(len(c.copy.text)))
	if time.Since(s.saved) > time.Second {
		_ = s.save() // the last save reports an error that lasts
	}
}
