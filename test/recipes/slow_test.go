//go:build recipes

package recipes_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kernkiln/kernkiln/internal/scripttest"
)

func TestSlow(t *testing.T) { scripttest.Run(t, "testdata/slow", commands) }

func TestGPU(t *testing.T) {
	if exec.Command("nvidia-smi").Run() != nil {
		t.Skip("there is no GPU")
	}
	scripttest.Run(t, "testdata/gpu", commands)
}

func TestToolkits(t *testing.T) {
	for _, toolkit := range append(filepath.SplitList(os.Getenv("KERNKILN_TEST_TOOLKITS")), scripttest.Toolkit(t)) {
		t.Run(filepath.Base(toolkit), func(t *testing.T) {
			t.Setenv("CUDA_HOME", toolkit)
			version, err := exec.Command(filepath.Join(toolkit, "bin", "nvcc"), "--version").Output()
			if err != nil {
				t.Fatal(err)
			}
			t.Setenv("EXPECTED", "fallback:old-toolkit=1")
			if !regexp.MustCompile(`release 1[01]\.`).Match(version) {
				t.Setenv("EXPECTED", "cicc=1")
				scripttest.Run(t, "testdata/staged", commands)
			}
			scripttest.Run(t, "testdata/toolkits", commands)
		})
	}
}

func init() {
	commands["need"], commands["source"], commands["use-go"] = need, source, useGo
}

// need VARIABLE takes a variable from the test's environment.
func need(ts *testscript.TestScript, _ bool, args []string) {
	if os.Getenv(args[0]) == "" {
		ts.Fatalf("set %s; see docs/build-systems.md", args[0])
	}
	ts.Setenv(args[0], os.Getenv(args[0]))
}

// source FILE sets the variables of a file's NAME=VALUE lines.
func source(ts *testscript.TestScript, _ bool, args []string) {
	for line := range strings.Lines(ts.ReadFile(args[0])) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		ts.Setenv(name, value)
	}
}

// use-go gives the script Go's caches, and the repository as REPO.
func useGo(ts *testscript.TestScript, _ bool, _ []string) {
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOFLAGS"} {
		value, err := exec.Command("go", "env", name).Output()
		ts.Check(err)
		ts.Setenv(name, strings.TrimSpace(string(value)))
	}
	repo, err := filepath.Abs("../..")
	ts.Check(err)
	ts.Setenv("REPO", repo)
}
