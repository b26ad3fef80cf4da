package budget

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kernkiln/kernkiln/internal/report"
)

// Outcome is what all the budgets found in a build.
type Outcome struct {
	// Over has, for each kernel that failed, what is wrong with it.
	Over    map[*report.Kernel][]string
	Checked int
	// Idle names the budgets that select no kernel.
	Idle []string

	build *report.Report
}

// CheckAll holds a build to every budget. A check that could not have failed is an error.
func CheckAll(budgets []*Budget, build *report.Report, read func(baseline string) (*report.Report, error)) (*Outcome, error) {
	outcome := &Outcome{Over: map[*report.Kernel][]string{}, build: build}
	checked, baselines := map[*report.Kernel]bool{}, map[string]*report.Report{}
	for _, b := range budgets {
		if !slices.ContainsFunc(build.Kernels, b.Selects) {
			outcome.Idle = append(outcome.Idle, b.Origin)
			continue
		}
		baseline := baselines[b.Baseline]
		if b.Baseline != "" && baseline == nil {
			var err error
			if baseline, err = read(b.Baseline); err != nil {
				return nil, fmt.Errorf("the baseline: %w", err)
			}
			baselines[b.Baseline] = baseline
		}
		result := b.Check(build, baseline)
		if baseline != nil && result.InBaseline == 0 && len(result.Violations) == 0 {
			return nil, fmt.Errorf("the baseline %s has none of these kernels for these architectures; save it again with `kernkiln report --json`", b.Baseline)
		}
		for _, k := range result.Checked {
			checked[k] = true
		}
		for _, violation := range result.Violations {
			outcome.Over[violation.Kernel] = append(outcome.Over[violation.Kernel], violation.Text)
		}
	}
	if outcome.Checked = len(checked); outcome.Checked == 0 {
		return nil, errors.New("no budget selects any of these kernels, so nothing was checked")
	}
	return outcome, nil
}

// Write lists the kernels that are over, and sums up.
func (o *Outcome) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, k := range o.build.Kernels {
		if len(o.Over[k]) > 0 {
			fmt.Fprintln(out, k.Label())
		}
		for _, text := range o.Over[k] {
			fmt.Fprintln(out, "  "+report.Printable(text))
		}
	}
	for _, origin := range o.Idle {
		fmt.Fprintf(out, "Note: %s selects none of these kernels.\n", origin)
	}
	fmt.Fprintf(out, "Kernels: %d checked, %d over budget.\n", o.Checked, len(o.Over))
	return out.Flush()
}
