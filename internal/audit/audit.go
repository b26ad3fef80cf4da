// Package audit compares the outputs of a call with those of plain nvcc. It shares
// none of the staged compile's reasoning: it reads only the two sets of files.
package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// Reference is a run of plain nvcc that writes only in its own directory.
type Reference struct {
	// Words and Env are what to run nvcc with.
	Words, Env []string

	command *cmdline.Command
	dir     string
	trimmed bool
}

// Plan moves every output of a command to dir. With prefixMaps, the host
// compiler's flags that trim paths, files are compared without their directories.
func Plan(command *cmdline.Command, dir string, env, prefixMaps []string) *Reference {
	r := &Reference{command: command, dir: dir, trimmed: len(prefixMaps) > 0}
	r.Words, r.Env = command.Respell(env, func(arg cmdline.Arg) []string {
		switch {
		case arg.Is("output-file", "dependency-output"):
			return []string{"--" + arg.Option.Long, r.moved(arg.Value)}
		case arg.Is("keep", "save-temps", "keep-dir", "output-directory", "objdir-as-tempdir", "threads", "jobserver"):
			return nil
		}
		return arg.Words
	})
	if !command.Has("output-file") {
		r.Words = append(r.Words, "--output-directory", dir)
	}
	for _, flag := range prefixMaps {
		r.Words = append(r.Words, "-Xcompiler", `"`+flag+`"`)
	}
	r.Words = append(r.Words, "--keep", "--keep-dir", dir) // for its module ids
	return r
}

func (r *Reference) moved(path string) string { return filepath.Join(r.dir, filepath.Base(path)) }

// Compare names the first difference between the delivered files and the reference's, after it has run.
func (r *Reference) Compare() error {
	names := accidents{ids: r.moduleIDs(), trimmed: r.trimmed}
	dependencies := r.command.DependencyFiles()
	for _, path := range slices.Concat(r.command.Outputs(), dependencies) {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			continue // /dev/null keeps nothing
		}
		describe := names.describeOutput
		if slices.Contains(dependencies, path) {
			describe = describeDependencies
		}
		ours, err := describe(path)
		if err != nil {
			return fmt.Errorf("%s cannot be read: %w", path, err)
		}
		theirs, err := describe(r.moved(path))
		if err != nil {
			return fmt.Errorf("plain nvcc's %s cannot be read: %w", filepath.Base(path), err)
		}
		if difference := firstDifference(ours, theirs); difference != "" {
			return fmt.Errorf("%s differs from plain nvcc's in %s", path, difference)
		}
	}
	return nil
}

// moduleIDs returns nvcc's ids, longest first. It keeps no file of one when it stops at PTX.
func (r *Reference) moduleIDs() []string {
	var ids []string
	kept, _ := filepath.Glob(r.moved("*.module_id"))
	for _, path := range kept {
		if id, _ := os.ReadFile(path); len(id) > 0 {
			ids = append(ids, string(id))
		}
	}
	if r.command.Phase() == "ptx" {
		for _, path := range r.command.Outputs() {
			ptx, _ := os.ReadFile(r.moved(path)) // Compare reports a missing one
			ids = append(ids, spelledID(string(ptx))...)
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return len(b) - len(a) })
	return ids
}

// part is something in an output that has a name for the user, and lines that must be equal.
type part struct {
	name  string
	lines []string
}

func firstDifference(ours, theirs []part) string {
	for i := range max(len(ours), len(theirs)) {
		a, b := at(ours, i), at(theirs, i)
		if a.name != b.name {
			return "what it holds:" + sideBySide(a.name, b.name)
		}
		for j := range max(len(a.lines), len(b.lines)) {
			if j >= min(len(a.lines), len(b.lines)) || a.lines[j] != b.lines[j] {
				return a.name + ":" + sideBySide(at(a.lines, j), at(b.lines, j))
			}
		}
	}
	return ""
}

func at[T any](list []T, i int) (item T) {
	if i < len(list) {
		item = list[i]
	}
	return item
}

// sideBySide shows two lines from a little before where they part.
func sideBySide(ours, theirs string) string {
	const before, width = 100, 200
	same := 0
	for same < min(len(ours), len(theirs)) && ours[same] == theirs[same] {
		same++
	}
	show := func(line string) string {
		if line = line[max(0, same-before):]; line == "" {
			return "nothing"
		}
		return fmt.Sprintf("%.*q", width, strings.TrimSpace(line))
	}
	return "\n  kernkiln: " + show(ours) + "\n  nvcc:     " + show(theirs)
}
