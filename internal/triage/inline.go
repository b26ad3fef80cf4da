package triage

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cpp"
)

// maxSourceSize limits a source, with the user's headers in it.
const maxSourceSize = 64 << 20

// headerPath holds the user's own include directories. The toolkit's and the system's come with any nvcc.
type headerPath []string

var forwardedDir = regexp.MustCompile(`^(?:-I|-isystem|-iquote|-idirafter)[ =]?(.+)`)

func headerPathOf(fs flags) headerPath {
	var dirs, systemDirs []string
	for _, flag := range fs {
		text, _ := forwarded(flag)
		switch parts := forwardedDir.FindStringSubmatch(text); {
		case flag.Is("include-path"):
			dirs = append(dirs, flag.Value)
		case flag.Is("system-include"):
			systemDirs = append(systemDirs, flag.Value)
		case parts != nil:
			dirs = append(dirs, parts[1])
		}
	}
	dirs = slices.Concat(dirs, filepath.SplitList(os.Getenv("CPATH")), systemDirs, filepath.SplitList(os.Getenv("CPLUS_INCLUDE_PATH")))
	return slices.DeleteFunc(dirs, func(dir string) bool {
		return isFile(dir+"/cuda_runtime.h") || isFile(dir+"/stdio.h") || filepath.Base(dir) == "cccl" && isFile(dir+"/../cuda_runtime.h")
	})
}

// find returns the user's header that an #include in dir names, or empty.
func (p headerPath) find(operand, dir string) string {
	if len(operand) < 3 || operand[0] != '"' && operand[0] != '<' {
		return ""
	}
	name := operand[1 : len(operand)-1]
	if operand[0] == '"' {
		p = append(headerPath{dir}, p...)
	}
	for _, dir := range p {
		path := dir + string(filepath.Separator) + name
		if filepath.IsAbs(name) {
			path = name
		}
		if real, err := filepath.EvalSymlinks(path); err == nil && isFile(real) {
			return anchor(real)
		}
	}
	return ""
}

// inliner puts the user's headers in the place of their #include lines. It keeps
// macros and conditionals, so that the text is right for the host and for the device.
type inliner struct {
	path headerPath
	out  strings.Builder
	// open are the files being read, and guards numbers the files that say #pragma once.
	open   []string
	guards map[string]int
	// seen has, for each enclosing conditional, the guarded headers that are certain to have been read.
	seen []map[string]bool
}

func inline(text, dir string, path headerPath) (string, error) {
	in := &inliner{path: path, guards: map[string]int{}, seen: []map[string]bool{{}}}
	err := in.write([]byte(text), dir, false)
	return in.out.String(), err
}

func (in *inliner) write(text []byte, dir string, hasGuard bool) error {
	at, depth := 0, len(in.seen)
	for line := range cpp.Directives(text) {
		switch {
		case hasGuard && line.Name == "ifndef":
			hasGuard = false // what the guard encloses is read whenever the header is
		case strings.HasPrefix(line.Name, "if"):
			in.seen = append(in.seen, map[string]bool{})
		case strings.HasPrefix(line.Name, "el") && len(in.seen) > depth:
			clear(in.seen[len(in.seen)-1])
		case line.Name == "endif" && len(in.seen) > depth:
			in.seen = in.seen[:len(in.seen)-1]
		case isPragmaOnce(line):
			in.out.Write(text[at:line.Start])
			at = line.End
		case line.Name == "include":
			if header := in.path.find(line.Rest, dir); header != "" {
				in.out.Write(text[at:line.Start])
				at = line.End
				if err := in.include(header); err != nil {
					return err
				}
			}
		}
	}
	in.out.Write(text[at:])
	return nil
}

func (in *inliner) include(header string) error {
	if slices.Contains(in.open, header) || slices.ContainsFunc(in.seen, func(seen map[string]bool) bool { return seen[header] }) {
		return nil
	}
	text, err := readSource(header)
	if err != nil {
		return err
	}
	if in.out.Len()+len(text) > maxSourceSize {
		return fmt.Errorf("the source and its headers are larger than %d MiB", maxSourceSize>>20)
	}
	lines := slices.Collect(cpp.Lines([]byte(text)))
	once, hasGuard := slices.ContainsFunc(lines, isPragmaOnce), isGuarded(lines)
	in.seen[len(in.seen)-1][header] = once || hasGuard
	if once {
		if in.guards[header] == 0 {
			in.guards[header] = len(in.guards) + 1
		}
		fmt.Fprintf(&in.out, "#ifndef INCLUDED_%d\n#define INCLUDED_%[1]d\n", in.guards[header])
		defer in.out.WriteString("#endif\n")
	}
	in.open = append(in.open, header)
	defer func() { in.open = in.open[:len(in.open)-1] }()
	return in.write([]byte(text+"\n"), filepath.Dir(header), hasGuard)
}

func readSource(path string) (string, error) {
	text, err := os.ReadFile(path)
	return strings.TrimPrefix(string(text), cpp.BOM), err
}

func isPragmaOnce(line cpp.Line) bool { return line.Name == "pragma" && line.Rest == "once" }

// isGuarded reports whether one #ifndef of a macro that it defines encloses the file.
func isGuarded(lines []cpp.Line) bool {
	if len(lines) < 3 || lines[0].Name != "ifndef" || lines[1].Name != "define" || !cpp.Mentions(lines[1].Rest, lines[0].Rest) {
		return false
	}
	depth := 0
	for i, line := range lines {
		if strings.HasPrefix(line.Name, "if") {
			depth++
		} else if line.Name == "endif" {
			depth--
		}
		if depth == 0 {
			return i == len(lines)-1
		}
	}
	return false
}
