package toolchain

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/plan"
)

// Host is a host compiler under one set of flags.
type Host struct {
	Tool
	IsClang bool
	// Assembling are the flags with which its assembly text gives the object that it would have written itself.
	Assembling []string
	Search     inputs.SearchPath
	// Proper is the program that compiles, such as cc1plus, and then its own libraries.
	Proper []string
}

// Runner runs a program to its end, and returns both of its streams together.
type Runner func(path, name string, args, env []string) (string, error)

var (
	compilerProper = regexp.MustCompile(`(?m)^ "?(\S*(?:cc1plus|cc1))"? .*$|^ "([^"]+)" -cc1 .*$`)
	realDriver     = regexp.MustCompile(`(?m)^COLLECT_GCC=(.+)$`)
	driverOptions  = regexp.MustCompile(`(?m)^COLLECT_GCC_OPTIONS=(.*)$`)
	// clang shows only what it passes on. These are the flags there that bear on reuse.
	clangOption   = regexp.MustCompile(`"(-debug-info-kind|-fsanitize=|-flto|-ftest-coverage|-fprofile-|-fplugin|-fpass-plugin)[^"]*"`)
	settingsFile  = regexp.MustCompile(`(?m)^(?:Reading specs from|Configuration file:) (.+)$`)
	missingDir    = regexp.MustCompile(`(?m)^ignoring nonexistent directory "(.*)"$`)
	searchLists   = regexp.MustCompile(`(?s)#include "\.\.\." search starts here:\n(.*)#include <\.\.\.> search starts here:\n(.*)End of search list\.`)
	loadedLibrary = regexp.MustCompile(`(?m)^\s*(\S+) => (/.*) \(0x`)
	// The C library and its kin differ between machines that compile alike.
	systemLibrary = regexp.MustCompile(`^(ld-|lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|z|zstd|tinfo|edit|xml2|ffi|lzma|bsd|md|icu\w+|z3)\.so)`)
	// clang repeats the current directory to its compiler proper.
	compilationDir = regexp.MustCompile(` "?-f(debug|coverage)-compilation-dir[= ]\S+`)
)

// Host asks a compiler what it would run and where it would look for headers. The question is
// asked on every miss, as it is cheap and the answer shows what any wrapper script adds.
func (f Finder) Host(program string, flags []string, run Runner) (*Host, error) {
	s := f.survey()
	path, err := s.addProgram(program)
	if err != nil {
		return nil, err
	}
	english := []string{"LC_ALL=C"}
	said, err := run(path, program, slices.Concat(flags, []string{"-E", "-v", os.DevNull, "-o", os.DevNull}), english)
	if err != nil {
		return nil, err
	}
	proper, lists := compilerProper.FindStringSubmatch(said), searchLists.FindStringSubmatch(said)
	if proper == nil || lists == nil {
		return nil, errors.New("the host compiler is neither gcc nor clang")
	}
	if strings.Contains(lists[0], " (headermap)\n") || strings.Contains(lists[0], " (framework directory)\n") {
		return nil, errors.New("it searches a header map or a framework")
	}
	// The compiler does not say where a missing directory would stand, so it is taken to come first.
	var missing []string
	for _, match := range missingDir.FindAllStringSubmatch(said, -1) {
		missing = append(missing, match[1])
	}
	search := inputs.SearchPath{Quote: slices.Concat(missing, listedDirs(lists[1])), Angle: slices.Concat(missing, listedDirs(lists[2]))}
	host := &Host{IsClang: proper[2] != "", Search: search}
	s.identity.Add(f.World.Anchors.Collapse(compilationDir.ReplaceAllString(proper[0], "")), f.World.Anchors.Collapse(lists[0]))
	for _, match := range settingsFile.FindAllStringSubmatch(said, -1) {
		s.identity.AddDigest(s.recorder.Program(match[1]))
	}
	ownDirs, _ := plan.Extract(flags, "-B")
	for _, dir := range ownDirs {
		for _, name := range []string{"as", "cc1plus", "specs"} {
			s.recorder.LookUp(dir, name)
		}
	}

	actual := gccFlags(said)
	if host.IsClang {
		// Unoptimised, some releases leave every jump long, but only in code that they have compiled.
		planned, err := run(path, program, slices.Concat(flags, []string{"-###", "-c", os.DevNull}), english)
		if err != nil {
			return nil, err
		}
		if host.Assembling = []string{"-Qunused-arguments"}; strings.Contains(planned, `"-mrelax-all"`) {
			host.Assembling = append(host.Assembling, "-mrelax-all")
		}
		actual = clangFlags(planned)
	}
	if flag := plan.Unforeseen(flags, actual); flag != "" {
		return nil, fmt.Errorf("it adds %s by itself", flag)
	}

	parts := []string{proper[1] + proper[2]}
	if driver := realDriver.FindStringSubmatch(said); driver != nil {
		parts = append(parts, driver[1])
	}
	if !host.IsClang || slices.ContainsFunc(flags, func(flag string) bool { return strings.HasSuffix(flag, "no-integrated-as") }) {
		assembler, err := run(path, program, append(slices.Clone(flags), "-print-prog-name=as"), english)
		if err != nil {
			return nil, err
		}
		parts = append(parts, strings.TrimSpace(assembler))
	}
	for i, part := range parts {
		files, err := s.addWithLibraries(part, run)
		if err != nil {
			return nil, err
		} else if i == 0 {
			host.Proper = files
		}
	}
	host.Tool = *s.tool(path)
	return host, nil
}

// ProperArgs picks the compiler proper's arguments out of what gcc says to -###, or returns nil.
func (h *Host) ProperArgs(planned string) []string {
	lines := compilerProper.FindAllString(planned, -1)
	if len(lines) != 1 {
		return nil
	}
	if words := cmdline.SplitPOSIX(lines[0]).Words; len(words) > 1 && words[0] == h.Proper[0] {
		return words[1:]
	}
	return nil
}

// gccFlags returns the options that gcc got, without those of the question.
func gccFlags(said string) []string {
	match := driverOptions.FindStringSubmatch(said)
	if match == nil {
		return nil
	}
	_, flags := plan.Extract(cmdline.SplitPOSIX(match[1]).Words, "-o", "-dumpdir", "-dumpbase-ext", "-dumpbase")
	return plan.Without(flags, "-E", "-v")
}

func clangFlags(planned string) []string {
	var flags []string
	for _, match := range clangOption.FindAllStringSubmatch(planned, -1) {
		flags = append(flags, strings.Replace(match[1], "-debug-info-kind", "-g", 1))
	}
	return flags
}

func listedDirs(list string) []string {
	var dirs []string
	for line := range strings.Lines(list) {
		dirs = append(dirs, strings.TrimSuffix(line[1:], "\n"))
	}
	return dirs
}

// addWithLibraries covers programs such as clang and as, most of whose code is in shared libraries.
func (s *survey) addWithLibraries(program string, run Runner) (files []string, err error) {
	path, err := s.addProgram(program)
	if err != nil {
		return nil, err
	}
	files = []string{path}
	// A program that the loader does not start only prints its version.
	listed, _ := run(path, path, []string{"--version"}, []string{"LD_TRACE_LOADED_OBJECTS=1"})
	for _, match := range loadedLibrary.FindAllStringSubmatch(listed, -1) {
		if !systemLibrary.MatchString(filepath.Base(match[1])) {
			s.identity.AddDigest(s.recorder.Program(match[2]))
			files = append(files, match[2])
		}
	}
	return files, nil
}
