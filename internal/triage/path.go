package triage

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode"

	"github.com/kernkiln/kernkiln/internal/reduce"
)

// findPath moves the source to a short, plain path. If the failure stays behind, it finds what about the path matters.
func (s *session) findPath(ctx context.Context) {
	if s.best.source() < 0 {
		s.note("The command has no source to move or reduce.")
		return
	}
	if ctx.Err() != nil {
		return
	}
	s.say("testing whether the path matters")
	moved, err := copiesOf(s.best)
	if err != nil {
		s.note("The source could not be copied: %v.", err)
		return
	}
	somePassed := false
	for _, c := range moved {
		o := s.lab.run(ctx, c, s.hasty())
		for s.same(o) {
			// With little time left, the run that confirms the reduced source must serve for both.
			if deadline, _ := ctx.Deadline(); time.Until(deadline) > 4*s.baseline.wall {
				o = s.confirm(ctx, c)
			}
			if o.cancelled || s.same(o) {
				s.adoptCopy(ctx, c)
				return
			} else if !s.slowDown() {
				return
			}
			o = s.lab.run(ctx, c, s.hasty())
		}
		if o.passed(s.baseline.stage) {
			if somePassed = true; s.findPathTrait(ctx, c) {
				return
			}
		}
	}
	again := s.hasty()
	again.repeat = true
	switch {
	case ctx.Err() != nil:
	case !somePassed:
		s.note("A copy of the source fails in another way, so it was not reduced.")
	case s.lab.run(ctx, s.best, again).passed(s.baseline.stage):
		s.note(flaky)
	default:
		s.result.PathSensitive, s.result.Path = true, &PathFinding{Cause: "location"}
	}
}

// findPathTrait looks for a trait of the user's path that makes a passing copy fail.
func (s *session) findPathTrait(ctx context.Context, plain command) bool {
	suspects, causes := s.pathSuspects(plain)
	i := reduce.Search[command]{Test: s.fails, Jobs: s.jobs}.First(ctx, suspects)
	if i < 0 {
		return false
	}
	s.result.PathSensitive, s.result.Path = true, &causes[i]
	s.adoptCopy(ctx, suspects[i])
	if causes[i].Cause == "length" {
		s.result.Path.ShortestFailing = s.shortestFailing(ctx)
	}
	s.cure = func(c command) command { return c.withCopy(sourceCopy{text: c.copy.text, name: plain.copy.name}) }
	s.say("%s", s.result.Path)
	return true
}

func (s *session) adoptCopy(ctx context.Context, c command) {
	s.best, s.shown = c, s.lab.run(ctx, c, s.hasty())
}

// copiesOf returns ways to compile a copy of the source elsewhere. The first has the
// user's headers in it; the last reads them where they are, and so is not self-contained.
func copiesOf(c command) ([]command, error) {
	source := anchor(c.inputs[c.source()])
	text, err := readSource(source)
	if err != nil {
		return nil, err
	}
	c.flags, c.inputs = c.flags.anchored(), slices.Clone(c.inputs)
	for i, input := range c.inputs {
		c.inputs[i] = anchor(input)
	}
	for _, flag := range slices.Backward(c.flags) {
		if flag.Is("pre-include") {
			text = `#include "` + flag.Value + "\"\n" + text
		}
	}
	c.flags = c.flags.withoutOptions("pre-include")
	name := reducedName
	switch extension := strings.ToLower(filepath.Ext(source)); {
	case c.flags.has("x") || c.driver == nvrtc || extension == ".cu":
	case c.driver == nvcxx || !slices.Contains([]string{".c", ".cc", ".cpp", ".cxx"}, extension):
		name = "reduced" + extension
	case extension == ".c":
		c.flags = c.flags.plus("-x", "c")
	default:
		c.flags = c.flags.plus("-x", "c++")
	}
	beside := c.withFlags(append(flags{newFlag("-I", filepath.Dir(source))}, c.flags...)).withCopy(sourceCopy{text: text, name: name})
	whole, err := inline(text, filepath.Dir(source), headerPathOf(c.flags))
	if err != nil {
		return []command{beside}, nil
	}
	return []command{c.withFlags(c.flags.withoutOptions(includeOptions...)).withCopy(sourceCopy{text: whole, name: name}), beside}, nil
}

// pathSuspects returns copies that each share one trait with the user's path, and those traits.
func (s *session) pathSuspects(plain command) (suspects []command, causes []PathFinding) {
	source := anchor(s.best.inputs[s.best.source()])
	cwd, _ := os.Getwd()
	dir, name := filepath.Dir(source), filepath.Base(source)
	add := func(cause PathFinding, copy sourceCopy) {
		if copy.text = plain.copy.text; copy.name == "" {
			copy.name = plain.copy.name
		}
		suspects, causes = append(suspects, plain.withCopy(copy)), append(causes, cause)
	}
	// The limit may be on the source's directory, its whole path, or the current directory.
	for _, length := range []int{len(dir), len(source) - 1 - len(plain.copy.name), len(cwd)} {
		add(PathFinding{Cause: "length", Length: length}, sourceCopy{dirLength: length})
	}
	names := strings.FieldsFunc(filepath.ToSlash(source[len(filepath.VolumeName(source)):]+"/"+cwd[len(filepath.VolumeName(cwd)):]), func(r rune) bool { return r == '/' })
	for _, r := range strings.Join(names, "") {
		cause := PathFinding{Cause: "character", Character: string(r)}
		if (r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)) && r != '.' && !slices.Contains(causes, cause) {
			add(cause, sourceCopy{dirName: "a" + string(r) + "b"})
		}
	}
	add(PathFinding{Cause: "file-name"}, sourceCopy{name: name})
	for _, dirName := range names {
		if dirName != ".." {
			add(PathFinding{Cause: "directory-name"}, sourceCopy{dirName: dirName})
		}
	}
	return suspects, causes
}

// shortestFailing bisects the length of the directory. It returns 0 if it is cut short.
func (s *session) shortestFailing(ctx context.Context) int {
	copy, floor := *s.best.copy, len(s.lab.work.Path)
	shortest := floor + sort.Search(copy.dirLength-floor, func(extra int) bool {
		copy.dirLength = floor + extra
		return s.fails(ctx, s.best.withCopy(copy))
	})
	if ctx.Err() != nil {
		return 0
	}
	return shortest
}

func (p *PathFinding) String() string {
	switch {
	case p.ShortestFailing > 0:
		return fmt.Sprintf("it fails in a directory of %d characters or more, and not in one of %d", p.ShortestFailing, p.ShortestFailing-1)
	case p.Cause == "length":
		return fmt.Sprintf("it fails in a directory of %d characters, and not in a short one", p.Length)
	case p.Cause == "shortness":
		return fmt.Sprintf("it fails in a short directory, and not in one of %d characters", p.Length)
	case p.Cause == "character":
		return fmt.Sprintf("it fails only with %q in the path", p.Character)
	case p.Cause == "location":
		return "it fails only where the source is, and not for the length or the spelling of that path"
	}
	return "it fails only with this " + strings.ReplaceAll(p.Cause, "-", " ")
}
