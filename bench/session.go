//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// tool is one way to run nvcc.
type tool struct {
	name, launcher string
	flags          []string
	// stop ends any process that it keeps.
	stop []string
}

var tools = []tool{
	{name: "nvcc -t0", flags: []string{"-t0"}},
	{name: "ccache", launcher: "ccache", flags: []string{"-t0"}},
	{name: "sccache", launcher: "sccache", stop: []string{"--stop-server"}},
	{name: "kernkiln", launcher: "kernkiln", stop: []string{"cache", "clear"}},
}

// session is one tool at work on one file, with a cache and a checkout of its own.
type session struct {
	tool
	nvcc, workloads, file string
	scratch               string
	cache, checkout       string
	// compiled says that the cache has seen the checkout as it now is.
	compiled bool
	// edits and added count the edits and the added architectures so far.
	edits, added int
	// baseline is the machine's use of memory without this tool, and standing is what the tool held after its last run.
	baseline, standing int64
}

func newSession(t tool, nvcc, source, scratch string) (*session, error) {
	s := &session{tool: t, nvcc: nvcc, workloads: filepath.Dir(source), file: filepath.Base(source), scratch: scratch}
	return s, s.startOver()
}

// startOver empties the cache, and makes a new checkout.
func (s *session) startOver() (err error) {
	s.stop()
	settle()
	s.compiled, s.baseline = false, memoryInUse()
	if s.cache, err = os.MkdirTemp(s.scratch, "cache"); err != nil {
		return err
	}
	s.checkout, err = s.copyOf(s.workloads)
	return err
}

func (s *session) copyOf(dir string) (string, error) {
	checkout, err := os.MkdirTemp(s.scratch, "checkout")
	if err != nil {
		return "", err
	}
	return checkout, os.CopyFS(checkout, os.DirFS(dir))
}

func (s *session) stop() {
	if s.cache != "" && s.tool.stop != nil {
		_ = s.command(s.scratch, s.launcher, s.tool.stop...).Run() // there may be nothing to stop
	}
}

func (s *session) command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "MAKEFLAGS=", "KERNKILN_DIR="+s.cache, "SCCACHE_DIR="+s.cache, "SCCACHE_SERVER_UDS="+s.cache+".socket",
		// ccache gets the settings under which it hits in a new checkout, and at once.
		"CCACHE_DIR="+s.cache, "CCACHE_BASEDIR="+dir, "CCACHE_SLOPPINESS=include_file_mtime,include_file_ctime")
	return cmd
}

// compile uses absolute paths, as CMake does, and the one spelling of architectures that ccache shares between checkouts.
func (s *session) compile(dir, file string, archs ...int) *exec.Cmd {
	args := append([]string{s.nvcc, "-c", filepath.Join(dir, file), "-I" + dir, "-o", strings.TrimSuffix(file, ".cu") + ".o"}, s.flags...)
	args = append(args, strings.Fields(*extraFlags)...)
	for _, arch := range append([]int{80, 90}, archs...) {
		args = append(args, fmt.Sprintf("--generate-code=arch=compute_%d,code=sm_%d", arch, arch))
	}
	if s.launcher == "" {
		return s.command(dir, args[0], args[1:]...)
	}
	return s.command(dir, s.launcher, args...)
}

// warm makes sure that the file has been compiled as it is. Plain nvcc has nothing to warm.
func (s *session) warm() error {
	if s.compiled || s.launcher == "" {
		return nil
	}
	s.compiled = true
	return runAll(1, s.compile(s.checkout, s.file))
}

// edit replaces a mark's text in whichever file of the checkout has it, preferring the source.
func (s *session) edit(mark string, replace func(text string) string) error {
	headers, _ := filepath.Glob(filepath.Join(s.checkout, "*.cuh"))
	for _, path := range append([]string{filepath.Join(s.checkout, s.file)}, headers...) {
		if text, err := os.ReadFile(path); err == nil && strings.Contains(string(text), mark) {
			s.edits++
			return os.WriteFile(path, []byte(replace(string(text))), 0o644)
		}
	}
	return fmt.Errorf("no file has the mark %s", mark)
}
