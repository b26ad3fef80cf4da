// Package differential edits a small project at random, and checks after each edit that a
// compile with every shortcut equals one with none, byte for byte, and equals plain nvcc's.
package differential

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/internal/audit"
	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/scripttest"
	"github.com/kernkiln/kernkiln/internal/snapshot"
)

var (
	steps = flag.Int("steps", 40, "edits to make")
	seed  = flag.Uint64("seed", 1, "the seed of the edits")
	full  = flag.Bool("full", false, "compile with the toolkit's whole prelude, as real files do")
)

type result struct {
	status               int
	stdout, stderr       string
	object, dependencies []byte
}

func run(t *testing.T, env []string, program string, args ...string) result {
	t.Helper()
	os.Remove("out.o")
	os.Remove("out.d")
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	r := result{status: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: timings.ReplaceAllString(stderr.String(), "")}
	r.object, _ = os.ReadFile("out.o")
	r.dependencies, _ = os.ReadFile("out.d")
	return r
}

var (
	timings   = regexp.MustCompile(`(?m)^.*Compile time = .*\n`)
	accidents = regexp.MustCompile(`[\w/.-]*\.cudafe1\.\S*|(\d+_)?\d*_(INTERNAL|GLOBAL__N_)?_[0-9a-f]{8}_\d+_\w+`)
)

func TestEditsGiveTheSameResultsEveryWay(t *testing.T) {
	kernkiln, nvcc := filepath.Join(scripttest.Programs(t), "kernkiln"), filepath.Join(scripttest.Toolkit(t), "bin", "nvcc")
	cache, scratch := lastingDir(t), t.TempDir()
	checkouts := []string{t.TempDir(), t.TempDir()}
	t.Setenv("LC_ALL", "C")
	p := newProject(*seed, !*full)
	source, failed := p.sources[0], false
	for step := range *steps {
		change := "nothing"
		if failed {
			source.head, source.body = []string{`#include "base.h"`}, []string{p.kernel(), p.hostFunction()}
			clear(p.flags)
			change = "the error is undone"
		} else if step > 0 {
			if p.random.IntN(4) == 0 {
				source = pick(p, p.sources...)
			}
			change = p.edit(source)
		}
		t.Chdir(checkouts[p.checkout])
		t.Setenv("KERNKILN_TRIM_PATHS", fmt.Sprint(p.trim))
		p.write(t)
		args := p.arguments(source, checkouts[p.checkout])
		fail := func(format string, values ...any) {
			t.Helper()
			t.Fatalf("seed %d, step %d (%s): nvcc %s\n%s\n--- the source:\n%s", *seed, step, change, strings.Join(args, " "), fmt.Sprintf(format, values...), source.text())
		}

		empty := filepath.Join(scratch, "empty")
		cold := run(t, append(os.Environ(), "KERNKILN_DIR="+empty, "KERNKILN_INCREMENTAL=0"), kernkiln, append([]string{nvcc}, args...)...)
		warm := run(t, append(os.Environ(), "KERNKILN_DIR="+cache, "KERNKILN_RESIDENT_IDLE=1m"), kernkiln, append([]string{nvcc}, args...)...)
		switch {
		case warm.status != cold.status || warm.stdout != cold.stdout || warm.stderr != cold.stderr:
			fail("with shortcuts, status %d:\n%s\nwith none, status %d:\n%s", warm.status, warm.stderr, cold.status, cold.stderr)
		case !bytes.Equal(warm.object, cold.object) || !bytes.Equal(warm.dependencies, cold.dependencies):
			_ = os.WriteFile(filepath.Join(t.ArtifactDir(), "warm.o"), warm.object, 0o666)
			_ = os.WriteFile(filepath.Join(t.ArtifactDir(), "cold.o"), cold.object, 0o666)
			why := run(t, append(os.Environ(), "KERNKILN_DIR="+cache), kernkiln, "why")
			fail("the files differ from those of an empty cache; -artifacts keeps them\n%s", why.stdout)
		}

		reference := audit.Plan(cmdline.Parse(args), filepath.Join(scratch, "nvcc"), os.Environ(), nil)
		if err := os.Mkdir(filepath.Join(scratch, "nvcc"), 0o777); err != nil {
			t.Fatal(err)
		}
		var said bytes.Buffer
		plain := exec.Command(nvcc, reference.Words...)
		plain.Env, plain.Stderr = reference.Env, &said
		_ = plain.Run() // its status is compared
		neutral := func(text string) string { return accidents.ReplaceAllString(timings.ReplaceAllString(text, ""), "…") }
		if plain.ProcessState.ExitCode() != warm.status || neutral(said.String()) != neutral(warm.stderr) {
			fail("kernkiln, status %d:\n%s\nnvcc, status %d:\n%s", warm.status, warm.stderr, plain.ProcessState.ExitCode(), &said)
		}
		if failed = warm.status != 0; !failed && !p.trim { // trimmed files are meant to differ
			if err := reference.Compare(); err != nil {
				fail("%v", err)
			}
		}
		os.RemoveAll(empty)
		os.RemoveAll(filepath.Join(scratch, "nvcc"))
	}
	checkShortcutsWereTaken(t, cache)
}

// lastingDir is for a cache that background jobs may still be writing when the test ends.
func lastingDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "kernkiln-differential-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (p *project) write(t *testing.T) {
	wanted := map[string]string{"kernkiln.toml": ""}
	for _, f := range append(p.headers[:len(p.headers):len(p.headers)], p.sources...) {
		wanted[f.path] = f.text()
	}
	for _, path := range []string{"include/late.h", "src/late.h", "late.h"} {
		if _, ok := wanted[path]; !ok {
			os.Remove(path)
		}
	}
	for path, text := range wanted {
		if old, err := os.ReadFile(path); err == nil && string(old) == text {
			continue
		}
		_ = os.MkdirAll(filepath.Dir(path), 0o777) // the write tells
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

// checkShortcutsWereTaken keeps the test from passing because nothing was reused.
func checkShortcutsWereTaken(t *testing.T, cache string) {
	counts := map[string]int{}
	for record := range journal.Open(cache).Latest() {
		if counts[string(record.Outcome)]++; record.Outcome == journal.Fallback && record.Reason != "rejected-by-nvcc" {
			t.Errorf("a step went to plain nvcc: %s: %s", record.Reason, record.Detail)
		}
		for _, stage := range record.Stages {
			if stage.Shortcut != "" {
				counts[stage.Shortcut]++
			} else if stage.Origin == journal.Cached && record.Outcome != journal.Hit {
				counts["cached "+stage.Kind]++
			}
		}
	}
	t.Log(counts)
	wanted := []string{"body only", "cached cicc", "cached host", "cached ptxas"}
	if *steps >= 200 {
		wanted = append(wanted, "kept prelude", "cached preprocess")
	}
	if snapshot.Check() == nil {
		wanted = append(wanted, "snapshot")
	}
	for _, shortcut := range wanted {
		if counts[shortcut] == 0 {
			t.Errorf("no step had %q", shortcut)
		}
	}
}
