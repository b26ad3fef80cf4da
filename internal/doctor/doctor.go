// Package doctor checks what kernkiln needs of the machine, and says what to do about each fault.
package doctor

import (
	"context"
	"fmt"
	"iter"

	"github.com/kernkiln/kernkiln/internal/config"
)

// Level is how a check came out.
type Level string

// The levels. Off is a feature that is not in use, which costs at most time.
const (
	OK    Level = "ok"
	Off   Level = "off"
	Wrong Level = "wrong"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
}

// Found makes a finding. Run gives it its check's name.
func Found(level Level, format string, args ...any) Finding {
	return Finding{Level: level, Detail: fmt.Sprintf(format, args...)}
}

// Setup is what is being checked.
type Setup struct {
	Config *config.Config
	// Nvcc is the compiler as a build would name it, and Flags are added to each trial of it.
	Nvcc  string
	Flags []string
}

// Check is one thing to look at.
type Check struct {
	Name string
	Run  func(context.Context, Setup) Finding
	// Needs names a check that must have passed for this one to mean anything.
	Needs string
}

// Checks run in this order. Other files may append to it in their init.
var Checks = []Check{
	{Name: "settings", Run: checkSettings},
	{Name: "programs", Run: checkPrograms},
	{Name: "cache", Run: checkCache},
	{Name: "jobs", Run: checkJobs},
	{Name: "background", Run: checkBackground},
	{Name: "snapshots", Run: checkSnapshots, Needs: "background"},
	{Name: "toolkit", Run: checkToolkit},
	{Name: "host compiler", Run: checkHost, Needs: "toolkit"},
	{Name: "audit", Run: checkAudit, Needs: "host compiler"},
}

// Run yields each finding as soon as it is known.
func Run(ctx context.Context, nvcc string, flags []string) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		cfg, err := config.Load()
		if err != nil {
			yield(Finding{"settings", Wrong, err.Error()})
			return
		}
		levels := map[string]Level{"": OK}
		for _, check := range Checks {
			finding := Found(Off, "see %q above", check.Needs)
			if levels[check.Needs] == OK {
				finding = check.Run(ctx, Setup{cfg, nvcc, flags})
			}
			finding.Check, levels[check.Name] = check.Name, finding.Level
			if ctx.Err() != nil || !yield(finding) {
				return
			}
		}
	}
}
