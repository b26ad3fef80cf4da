package rtc_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/rtc"
	"github.com/kernkiln/kernkiln/internal/scripttest"
)

// TestScripts runs against the toolkit's NVRTC. The scripts in testdata/releases
// also run against each library or toolkit in the list KERNKILN_TEST_NVRTC.
func TestScripts(t *testing.T) {
	toolkit := scripttest.Toolkit(t)
	t.Setenv("KERNKILN_TEST_BIN", scripttest.Programs(t))
	own := find(t, toolkit)
	clients := t.TempDir()
	include := "-I" + filepath.Join(filepath.Dir(own), "../include")
	linked := []string{include, own, "-Wl,-rpath," + filepath.Dir(own), "-pthread"}
	for name, args := range map[string][]string{
		"client": {"testdata/programs/client.c", "-ldl"},
		"linked": append([]string{"testdata/programs/client.c", "-DLINKED"}, linked...),
		"crowd":  append([]string{"testdata/programs/crowd.c"}, linked...),
	} {
		if out, err := exec.Command("cc", append(args, "-std=gnu11", "-o", filepath.Join(clients, name))...).CombinedOutput(); err != nil {
			t.Fatalf("building %s: %v\n%s", name, err, out)
		}
	}
	t.Run("toolkit", func(t *testing.T) { scripttest.Run(t, "testdata/script", commands(clients, own, false)) })
	t.Run("stateful", func(t *testing.T) {
		if exec.Command("cc", append([]string{"testdata/programs/stateful.c", "-o", filepath.Join(clients, "stateful")}, linked...)...).Run() != nil {
			t.Skip("callbacks and precompiled headers came with CUDA 12.8")
		}
		scripttest.Run(t, "testdata/stateful", commands(clients, own, false))
	})
	for _, release := range append(filepath.SplitList(os.Getenv("KERNKILN_TEST_NVRTC")), toolkit) {
		library := find(t, release)
		t.Run(filepath.Base(library), func(t *testing.T) { scripttest.Run(t, "testdata/releases", commands(clients, library, true)) })
	}
}

func find(t testing.TB, toolkit string) string {
	path, err := rtc.FindLibrary(toolkit)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func commands(clients, library string, chosen bool) map[string]scripttest.Command {
	expect := func(ts *testscript.TestScript, text, pattern string) {
		if !regexp.MustCompile(pattern).MatchString(text) {
			ts.Fatalf("no match for %q in:\n%s", pattern, text)
		}
	}
	return map[string]scripttest.Command{
		// clients puts the test programs on PATH, and names their library.
		"clients": func(ts *testscript.TestScript, _ bool, _ []string) {
			ts.Setenv("PATH", clients+":"+ts.Getenv("PATH"))
			ts.Setenv("LIBRARY", library)
			ts.Setenv("LIBRARY_DIR", filepath.Dir(library))
			if chosen {
				ts.Setenv("KERNKILN_NVRTC", library)
			}
		},
		// last OUTCOME checks the journal's latest record.
		"last": func(ts *testscript.TestScript, _ bool, args []string) {
			records := slices.Collect(journal.Open(ts.Getenv("KERNKILN_DIR")).Latest())
			if last := records[0]; string(last.Outcome) != args[0] {
				ts.Fatalf("the last call was %+v", last)
			}
		},
		// value N ARGS… compiles, and expects code that stores N.
		"value": func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Check(ts.Exec("kernkiln", append([]string{"rtc", "-o", "-"}, args[1:]...)...))
			expect(ts, ts.ReadFile("stdout"), `, `+args[0]+`;`)
		},
		// same PROGRAM ARGS… expects the same output and success with and without the drop-in library.
		"same": func(ts *testscript.TestScript, _ bool, args []string) {
			failed := ts.Exec("env", append([]string{"LD_LIBRARY_PATH=" + filepath.Dir(library)}, args...)...) != nil
			direct := ts.ReadFile("stdout") + ts.ReadFile("stderr")
			err := ts.Exec("kernkiln", append([]string{"rtc", "--exec", "--"}, args...)...)
			if served := ts.ReadFile("stdout") + ts.ReadFile("stderr"); served != direct || failed != (err != nil) {
				ts.Fatalf("the two runs differ:\n%s", diff.Diff("direct", []byte(direct), "served", []byte(served)))
			}
		},
		// registers OPTIONS… expects a register count from the command and from the drop-in library.
		"registers": func(ts *testscript.TestScript, _ bool, args []string) {
			args = append([]string{"k.cu", "-arch=sm_75"}, args...)
			ts.Check(ts.Exec("kernkiln", append([]string{"rtc"}, args...)...))
			expect(ts, ts.ReadFile("stderr"), `Used \d+ registers`)
			ts.Check(ts.Exec("kernkiln", append([]string{"rtc", "--exec", "--", "client"}, args...)...))
			expect(ts, ts.ReadFile("stdout"), `Used \d+ registers`)
		},
	}
}
