// Package budget holds kernels to fixed limits and to a baseline.
package budget

import (
	"fmt"
	"strings"

	"github.com/kernkiln/kernkiln/internal/diff"
	"github.com/kernkiln/kernkiln/internal/report"
)

// Budget is the limits on some kernels. Every budget that selects a kernel applies to it.
type Budget struct {
	// Origin says where the budget was set.
	Origin               string
	Kernel, Except, File report.Pattern
	Archs                report.Archs
	// Limits are the worst allowed values: the most of any metric, but the least occupancy.
	Limits map[*report.Metric]float64
	// Baseline is the path of a saved report or a binary. The metrics in Hold may not get worse
	// than there by more than Tolerance percent.
	Baseline  string
	Hold      []*report.Metric
	Tolerance float64
}

// DefaultHold is what a baseline holds unless told otherwise.
var DefaultHold = []*report.Metric{report.Registers, report.Spills, report.Stack, report.Smem}

// Selects reports whether the budget applies to the kernel.
func (b *Budget) Selects(k *report.Kernel) bool {
	return b.Archs.Match(k.Arch) && b.File.Match(k.File) && b.Kernel.MatchKernel(k) && (b.Except.String() == "" || !b.Except.MatchKernel(k))
}

// Violation is one figure that is over its budget, or that cannot be shown to be within it.
type Violation struct {
	Kernel *report.Kernel
	Text   string
}

// Result is what one budget found.
type Result struct {
	Violations []Violation
	// Checked are the kernels that the budget selects. InBaseline counts those that the baseline has too.
	Checked    []*report.Kernel
	InBaseline int
}

// Check holds a build to the budget. baseline is nil for a budget without one.
func (b *Budget) Check(build, baseline *report.Report) Result {
	var result Result
	add := func(k *report.Kernel, text string) {
		if text != "" {
			result.Violations = append(result.Violations, Violation{k, text + " (" + b.Origin + ")"})
		}
	}
	for _, k := range build.Kernels {
		if !b.Selects(k) {
			continue
		}
		result.Checked = append(result.Checked, k)
		for _, metric := range report.Metrics {
			if limit, ok := b.Limits[metric]; ok {
				add(k, overLimit(metric, k, limit))
			}
		}
	}
	if baseline == nil {
		return result
	}
	for _, pair := range diff.Match(baseline, &report.Report{Kernels: result.Checked}) {
		if pair.New == nil {
			continue
		}
		if pair.Old != nil {
			result.InBaseline++
		}
		for _, metric := range b.Hold {
			add(pair.New, b.overBaseline(metric, pair))
		}
	}
	return result
}

func isSpill(metric *report.Metric) bool { return strings.HasPrefix(metric.Key, "spill") }

func amount(metric *report.Metric, value float64) string { return report.Number(value) + metric.Unit }

func unknown(metric *report.Metric, k *report.Kernel) string {
	why := "this release does not know the limits of " + k.Arch.String()
	if isSpill(metric) {
		why = fmt.Sprintf("the kernel has a stack frame of %d bytes, and its binary does not say how much of that is spills; use --ptxas-log, or `check -- nvcc …`", k.Frame)
	} else if metric == report.Stack {
		why = "the kernel recurses or calls through a pointer"
	}
	return metric.Noun + " unknown: " + why
}

func overLimit(metric *report.Metric, k *report.Kernel, limit float64) string {
	value, ok := metric.Of(k)
	switch {
	case !ok:
		return unknown(metric, k)
	case !metric.Worse(value, limit):
		return ""
	case metric.MoreIsBetter:
		return fmt.Sprintf("%s %s, under the budget of %s; %s set the limit", metric.Noun, amount(metric, value), amount(metric, limit), k.OccupancyLimit)
	}
	return fmt.Sprintf("%s %s, over the budget of %s", metric.Noun, amount(metric, value), report.Number(limit))
}

func (b *Budget) overBaseline(metric *report.Metric, pair diff.Pair) string {
	after, afterKnown := metric.Of(pair.New)
	if pair.Old == nil { // a new kernel has nothing to be compared with, but its spills are new
		switch {
		case !isSpill(metric) || afterKnown && after == 0:
			return ""
		case !afterKnown:
			return unknown(metric, pair.New)
		}
		return fmt.Sprintf("%s %s in a kernel that the baseline lacks", metric.Noun, amount(metric, after))
	}
	before, beforeKnown := metric.Of(pair.Old)
	switch {
	case beforeKnown && afterKnown:
		if b.exceeds(metric, after, before) {
			return fmt.Sprintf("%s %s, from %s in the baseline", metric.Noun, amount(metric, after), amount(metric, before))
		}
	case isSpill(metric): // spills go in the stack frame, so that stands in for them
		if (!afterKnown || after > 0) && b.exceeds(metric, float64(pair.New.Frame), float64(pair.Old.Frame)) {
			return fmt.Sprintf("%s may have grown: stack frame %d bytes, from %d in the baseline", metric.Noun, pair.New.Frame, pair.Old.Frame)
		}
	case beforeKnown:
		return unknown(metric, pair.New)
	}
	return ""
}

func (b *Budget) exceeds(metric *report.Metric, after, before float64) bool {
	return metric.Worse(after, before) && 100*max(after-before, before-after) > b.Tolerance*before
}
