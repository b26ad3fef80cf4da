//go:build linux

// Package compile tests `kernkiln nvcc` from outside, against the real toolkit.
package compile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/scripttest"
)

// bare keeps nvcc's own forced include out, which is nine tenths of a tiny compile.
const bare = "-D__CUDA_RUNTIME_H__"

func TestScripts(t *testing.T) {
	scripttest.Run(t, "testdata", map[string]scripttest.Command{
		"nvcc":    compile(),
		"ptx":     compile("-ptx", bare, "-DKERNEL=__attribute__((global))void"),
		"cubin":   compile("-cubin", bare, "-DKERNEL=__attribute__((global))void"),
		"ran":     ran,
		"write":   write,
		"sh":      shell,
		"needs":   needs,
		"cgroup":  cgroup,
		"toolkit": toolkit,
		"tidy":    tidy,
	})
}

// settle lets the clock tick, because a file as new as the call is not trusted.
func settle() { time.Sleep(12 * time.Millisecond) }

func lastCall(ts *testscript.TestScript) *journal.Record {
	for record := range journal.Open(ts.Getenv("KERNKILN_DIR")).Latest() {
		return record
	}
	ts.Fatalf("no call is on record")
	return nil
}

// compile makes the command `NAME OUTCOME ARGS…`. The outcome of a fallback is its reason.
func compile(flags ...string) scripttest.Command {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		settle()
		if err := ts.Exec("kernkiln", slices.Concat([]string{"nvcc"}, flags, args[1:])...); (err != nil) != negated {
			ts.Fatalf("unexpected end: %v", err)
		}
		record := lastCall(ts)
		if got := string(record.Outcome); got != args[0] && record.Reason != args[0] {
			ts.Fatalf("the outcome is %s %s %s, want %s; changes: %q", got, record.Reason, record.Detail, args[0], record.Changes)
		}
		if record.NotStored != "" {
			ts.Logf("not stored: %s", record.NotStored)
		}
	}
}

// ran is `[!] ran KIND…`: the last call ran a stage of each kind, or of none.
func ran(ts *testscript.TestScript, negated bool, kinds []string) {
	stages := lastCall(ts).Stages
	for _, kind := range kinds {
		at := slices.IndexFunc(stages, func(s journal.Stage) bool { return s.Kind == kind && s.Origin == journal.Ran })
		if at >= 0 == negated {
			ts.Fatalf("%s: the stages were %+v", kind, stages)
		}
	}
}

// write is `write FILE LINE…`, in place. A file that starts with #! can be run.
func write(ts *testscript.TestScript, _ bool, args []string) {
	path, mode := ts.MkAbs(args[0]), fs.FileMode(0o666)
	text := strings.Join(args[1:], "\n") + "\n"
	if strings.HasPrefix(text, "#!") {
		mode = 0o777
	}
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	ts.Check(os.WriteFile(path, []byte(text), mode))
}

// shell is `[!] sh COMMAND`, in which $PTX compiles as ptx does, and `await FILE` waits for a file.
func shell(ts *testscript.TestScript, negated bool, args []string) {
	const prelude = `await() { for _ in $(seq 3000); do [ -e "$1" ] && return; sleep 0.02; done; echo "no $1" >&2; exit 99; }; `
	ts.Setenv("PTX", "kernkiln nvcc -ptx "+bare+" -DKERNEL=__attribute__((global))void")
	settle()
	if err := ts.Exec("bash", "-ec", prelude+strings.Join(args, " ")); (err != nil) != negated {
		ts.Fatalf("unexpected end: %v", err)
	}
}

// needs is `needs PROGRAM ARGS…`, and skips the script where that fails.
func needs(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[0], args[1:]...); err != nil {
		ts.Value(scripttest.T).(testscript.T).Skip("needs ", args, ": ", err)
	}
}

// cgroup sets $CGROUP to a cgroup in which the script may make its own, or skips the script.
func cgroup(ts *testscript.TestScript, _ bool, _ []string) {
	dir := os.Getenv("KERNKILN_TEST_CGROUP")
	if dir == "" {
		ts.Value(scripttest.T).(testscript.T).Skip("KERNKILN_TEST_CGROUP names no delegated cgroup")
	}
	ts.Setenv("CGROUP", dir)
}

// toolkit puts on PATH a toolkit, in $WORK/toolkit, whose files are links that a script may replace.
// Only nvcc is copied, since it finds the rest from its own path.
func toolkit(ts *testscript.TestScript, _ bool, _ []string) {
	shell(ts, false, []string{`mkdir -p toolkit/{bin,nvvm/bin,targets}; cd toolkit
		link() { for f in "$CUDA_HOME/$1"/*; do [ -e "$1/${f##*/}" ] || ln -s "$f" "$1/"; done; }
		cp "$CUDA_HOME"/bin/nvcc{,.profile} bin/
		for dir in "$CUDA_HOME"/targets/*; do
			target=targets/${dir##*/}; mkdir "$target"; ln -s ../../nvvm "$target/"; link "$target"
		done
		link bin; link nvvm/bin; link nvvm; link .`})
	ts.Setenv("PATH", ts.MkAbs("toolkit/bin")+":"+ts.Getenv("PATH"))
}

// tidy waits until no private file is left under $WORK, and no process that names it.
func tidy(ts *testscript.TestScript, _ bool, _ []string) {
	if left := awaitTidy(ts.Getenv("WORK")); len(left) > 0 {
		ts.Fatalf("left behind: %q", left)
	}
}

func awaitTidy(root string) []string {
	left := litter(root)
	for tries := 0; len(left) > 0 && tries < 200; tries++ {
		time.Sleep(50 * time.Millisecond)
		left = litter(root)
	}
	return left
}

func litter(root string) []string {
	var left []string
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		if name := filepath.Base(path); strings.HasPrefix(name, ".kernkiln-") || strings.HasPrefix(name, "tmpxft_") {
			left = append(left, path)
		}
		return nil
	})
	for _, pid := range processesIn(root) {
		command, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
		left = append(left, string(command))
	}
	return left
}

// processesIn finds the processes that were started for a test's directory, by their arguments and environment.
func processesIn(root string) []int {
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		command, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		env, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		if pid != os.Getpid() && strings.Contains(string(command)+string(env), root+"/") {
			pids = append(pids, pid)
		}
	}
	return pids
}
