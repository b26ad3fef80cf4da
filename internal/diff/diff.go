// Package diff compares the kernels of two builds.
package diff

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/report"
)

// Pair is one kernel in both builds. Old is nil for an added kernel, and New for a removed one.
type Pair struct{ Old, New *report.Kernel }

// Kernel is the pair's newest kernel.
func (p Pair) Kernel() *report.Kernel { return cmp.Or(p.New, p.Old) }

// Match pairs kernels by name and architecture. Where several files hold such a kernel,
// those of the same path pair first, then those of the same file name, then the rest in order.
func Match(before, after *report.Report) []Pair {
	type key struct {
		identity, file string
		arch           fatbin.Arch
	}
	pairs, taken := make([]Pair, len(after.Kernels)), make([]bool, len(before.Kernels))
	for _, place := range []func(string) string{
		func(file string) string { return file },
		func(file string) string { return path.Base(strings.ReplaceAll(file, `\`, "/")) },
		func(string) string { return "" },
	} {
		waiting := map[key][]int{}
		for i, k := range before.Kernels {
			if !taken[i] {
				id := key{k.Identity(), place(k.File), k.Arch}
				waiting[id] = append(waiting[id], i)
			}
		}
		for i, k := range after.Kernels {
			if pairs[i].New = k; pairs[i].Old != nil {
				continue
			}
			id := key{k.Identity(), place(k.File), k.Arch}
			if queue := waiting[id]; len(queue) > 0 {
				pairs[i].Old, taken[queue[0]], waiting[id] = before.Kernels[queue[0]], true, queue[1:]
			}
		}
	}
	for i, k := range before.Kernels {
		if !taken[i] {
			pairs = append(pairs, Pair{Old: k})
		}
	}
	return pairs
}

// Verdict says what happened to a kernel. The ones that matter most come first.
type Verdict int

// The verdicts.
const (
	Worse Verdict = iota
	Better
	Changed
	Added
	Removed
	Same
)

func (v Verdict) String() string {
	return [...]string{"worse", "better", "changed", "added", "removed", "unchanged"}[v]
}

// Change is a kernel that differs between the builds.
type Change struct {
	Pair
	Verdict Verdict
	// Metrics are those whose value differs.
	Metrics []*report.Metric
	// rank is the place in compared of the metric that gave the verdict, and size how far it moved.
	rank int
	size float64
}

// compared is in order of weight: the first that moved gives the verdict. Those from judged on give none.
var compared = []*report.Metric{report.Spills, report.Occupancy, report.Stack, report.Local, report.Registers, report.Smem, report.Constant, report.Code}

const judged = 6

// Diff is how two builds differ.
type Diff struct {
	Changes []Change
	Counts  [Same + 1]int
	// Code is the code bytes of each architecture, before and after.
	Code map[fatbin.Arch][2]int64
}

// Compare lists the changes, the worst first.
func Compare(before, after *report.Report) *Diff {
	d := &Diff{Code: map[fatbin.Arch][2]int64{}}
	for _, pair := range Match(before, after) {
		change := judge(pair)
		if d.Counts[change.Verdict]++; change.Verdict != Same {
			d.Changes = append(d.Changes, change)
		}
		code := d.Code[pair.Kernel().Arch]
		for side, k := range []*report.Kernel{pair.Old, pair.New} {
			if k != nil {
				code[side] += k.CodeBytes
			}
		}
		d.Code[pair.Kernel().Arch] = code
	}
	slices.SortStableFunc(d.Changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Verdict, b.Verdict), cmp.Compare(a.rank, b.rank), cmp.Compare(b.size, a.size),
			cmp.Compare(a.Kernel().Name, b.Kernel().Name), a.Kernel().Arch.Compare(b.Kernel().Arch))
	})
	return d
}

func judge(pair Pair) Change {
	switch {
	case pair.Old == nil:
		spills, _ := report.Spills.Of(pair.New)
		return Change{Pair: pair, Verdict: Added, size: spills}
	case pair.New == nil:
		return Change{Pair: pair, Verdict: Removed}
	}
	change := Change{Pair: pair, Verdict: Same}
	for rank, metric := range compared {
		before, beforeKnown := metric.Of(pair.Old)
		after, afterKnown := metric.Of(pair.New)
		if before == after && beforeKnown == afterKnown {
			continue
		}
		change.Metrics = append(change.Metrics, metric)
		verdict := Changed
		if beforeKnown && afterKnown && rank < judged {
			if verdict = Better; metric.Worse(after, before) {
				verdict = Worse
			}
		}
		if change.Verdict == Same || change.Verdict == Changed && verdict != Changed {
			change.Verdict, change.rank, change.size = verdict, rank, max(after-before, before-after)
		}
	}
	return change
}
