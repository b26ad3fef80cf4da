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

// found makes a finding. Run gives it its check's name.
func found(level Level, format string, args ...any) Finding {
	return Finding{Level: level, Detail: fmt.Sprintf(format, args...)}
}

// setup is what is being checked.
type setup struct {
	Config *config.Config
	// Nvcc is the compiler as a build would name it, and Flags are added to each trial of it.
	Nvcc  string
	Flags []string
}

// checks run in this order. One may need another to have passed before it means anything.
var checks = []struct {
	name  string
	run   func(context.Context, setup) Finding
	needs string
}{
	{"settings", checkSettings, ""},
	{"programs", checkPrograms, ""},
	{"cache", checkCache, ""},
	{"jobs", checkJobs, ""},
	{"background", checkBackground, ""},
	{"snapshots", checkSnapshots, "background"},
	{"toolkit", checkToolkit, ""},
	{"host compiler", checkHost, "toolkit"},
	{"audit", checkAudit, "host compiler"},
	{"remote", checkRemote, ""},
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
		for _, check := range checks {
			finding := found(Off, "see %q above", check.needs)
			if levels[check.needs] == OK {
				finding = check.run(ctx, setup{cfg, nvcc, flags})
			}
			finding.Check, levels[check.name] = check.name, finding.Level
			if ctx.Err() != nil || !yield(finding) {
				return
			}
		}
	}
}
