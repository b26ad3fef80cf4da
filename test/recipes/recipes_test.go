// Package recipes_test follows the manual's recipes with real build tools.
// The quick ones always run; the tag "recipes" adds those that are slow or need more tools.
package recipes_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/scripttest"
)

func TestQuick(t *testing.T) { scripttest.Run(t, "testdata/quick", commands) }

var commands = map[string]scripttest.Command{"counts": counts, "edit": edit}

// counts NAME=N… checks the statistics and restarts them. A name is calls, hits, a kind
// of stage for how many ran, or fallback:REASON. No other fallback may occur, except for probes.
func counts(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("kernkiln", "stats", "--json"))
	var stats journal.Stats
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &stats))
	ts.Check(ts.Exec("kernkiln", "stats", "--zero"))
	got := map[string]int{"calls": stats.Calls, "hits": stats.Hits}
	for kind, stage := range stats.Stages {
		got[kind] = stage.Ran
	}
	for reason, n := range stats.Fallbacks {
		got["fallback:"+reason] = n
		if reason != "query" && reason != "preprocess-only" && !strings.Contains(strings.Join(args, " "), "fallback:"+reason+"=") {
			ts.Fatalf("%d calls fell back: %s", n, reason)
		}
	}
	for _, wanted := range args {
		name, _, _ := strings.Cut(wanted, "=")
		if found := fmt.Sprintf("%s=%d", name, got[name]); found != wanted {
			ts.Fatalf("got %s, want %s", found, wanted)
		}
	}
}

// edit FILE OLD NEW replaces text in a file.
func edit(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o666))
}
