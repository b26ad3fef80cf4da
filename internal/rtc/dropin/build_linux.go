package dropin

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

//go:embed library/forward.c
var source string

// Sibling calls are no mere optimisation here: the library's dlsym relies on one.
var buildFlags = []string{"-O1", "-foptimize-sibling-calls", "-shared", "-fPIC", "-pthread", "-Wl,-Bsymbolic", "-x", "c", "-", "-ldl"}

// library returns the path of the drop-in library, which it builds on first use:
// `go build` cannot make a shared library that is free of Go's runtime, and that runtime cannot cross a fork.
func library(cacheDir string, work *workdir.Dir) (string, error) {
	// Containers that share a cache may differ in their C library.
	system, _ := os.ReadFile("/etc/os-release")
	name := "libkernkiln-nvrtc-" + digest.NewKey("drop-in").Add(source, runtime.GOARCH, string(system)).Add(buildFlags...).Sum().String()[:16] + ".so"
	kept := filepath.Join(cacheDir, "rtc", name)
	if info, err := os.Stat(kept); cacheDir != "" && err == nil && info.Size() > 0 {
		return kept, nil
	}
	built := filepath.Join(work.Path, name)
	if err := build(built, work); err != nil {
		return "", err
	}
	if work.CacheError == nil && os.MkdirAll(filepath.Dir(kept), 0o700) == nil && os.Rename(built, kept) == nil {
		return kept, nil
	}
	return built, nil
}

func build(output string, work *workdir.Dir) error {
	for _, name := range []string{"cc", "gcc", "clang"} {
		compiler, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		cmd := exec.Command(compiler, append(buildFlags, "-o", output)...)
		cmd.Stdin, cmd.Env = strings.NewReader(source), work.Environ(os.Environ())
		if printed, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building the drop-in library with %s: %w\n%s", compiler, err, printed)
		}
		return nil
	}
	return errors.New("the first rtc --exec builds its library with a C compiler, and there is no cc, gcc or clang on PATH")
}
