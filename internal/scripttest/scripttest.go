// Package scripttest runs testscript files against freshly built programs and the real toolkit.
package scripttest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Toolkit returns the directory of the toolkit under test: CUDA_HOME, else that of the nvcc on PATH.
func Toolkit(t testing.TB) string {
	t.Helper()
	if home := os.Getenv("CUDA_HOME"); home != "" {
		return home
	}
	nvcc, err := exec.LookPath("nvcc")
	if err == nil {
		nvcc, err = filepath.EvalSymlinks(nvcc)
	}
	if err != nil {
		t.Fatal("the tests need a CUDA toolkit: run `make test`, or set CUDA_HOME")
	}
	return filepath.Dir(filepath.Dir(nvcc))
}

// Programs builds every program of the module, and returns their directory.
// KERNKILN_TEST_BIN names a directory that holds them already.
func Programs(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("KERNKILN_TEST_BIN"); dir != "" {
		return dir
	}
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", dir+"/", "github.com/kernkiln/kernkiln/cmd/...").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	return dir
}

// T is the key of the value that is a script's testscript.T, for commands that skip.
const T = "T"

// Command is an extra command for scripts.
type Command = func(ts *testscript.TestScript, negated bool, args []string)

// Run runs the scripts in dir. Each has kernkiln and the toolkit on its PATH,
// CUDA_HOME set, and an empty cache in $WORK/.cache. Beside testscript's own
// commands and the extra ones, `status N PROGRAM ARGS…` expects that exit status.
func Run(t *testing.T, dir string, extra map[string]Command) {
	toolkit, programs := Toolkit(t), Programs(t)
	commands := map[string]Command{"status": status}
	for name, command := range extra {
		commands[name] = command
	}
	testscript.Run(t, testscript.Params{
		Dir:  dir,
		Cmds: commands,
		Setup: func(env *testscript.Env) error {
			separator := string(os.PathListSeparator)
			env.Setenv("PATH", programs+separator+filepath.Join(toolkit, "bin")+separator+env.Getenv("PATH"))
			env.Setenv("CUDA_HOME", toolkit)
			env.Setenv("KERNKILN_DIR", filepath.Join(env.WorkDir, ".cache"))
			env.Setenv("KERNKILN_RESIDENT_IDLE", "0")
			env.Setenv("LC_ALL", "C")
			env.Values[T] = env.T()
			return nil
		},
	})
}

func status(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status N PROGRAM ARGS…")
	}
	wanted, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	err = ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if got != wanted {
		ts.Fatalf("exit status %d, want %d", got, wanted)
	}
}
