// Package anchor rewrites the directories that differ between checkouts and
// machines to names that do not, and back.
package anchor

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// The names of anchors. No path or argument can hold their first byte.
const (
	Root    = "\x00root"
	Cwd     = "\x00cwd"
	Toolkit = "\x00toolkit"
)

// Anchor is a directory and the name that stands for it.
type Anchor struct{ Name, Dir string }

// Set is a list of anchors, innermost first. The empty set changes nothing.
type Set []Anchor

// NewSet drops anchors that say nothing: the file system's root, and a directory already named.
func NewSet(anchors ...Anchor) Set {
	var set Set
	for _, a := range anchors {
		if len(a.Dir) > 1 && !slices.ContainsFunc(set, func(b Anchor) bool { return a.Dir == b.Dir }) {
			set = append(set, a)
		}
	}
	slices.SortStableFunc(set, func(a, b Anchor) int { return cmp.Compare(len(b.Dir), len(a.Dir)) })
	return set
}

// Collapse replaces each anchored directory in text by its name.
func (s Set) Collapse(text string) string {
	for _, a := range s {
		text = ReplaceDir(text, a.Dir, a.Name)
	}
	return text
}

// Expand undoes Collapse, with this set's directories.
func (s Set) Expand(text string) string {
	if strings.IndexByte(text, 0) < 0 {
		return text
	}
	for _, a := range s {
		text = strings.ReplaceAll(text, a.Name, a.Dir)
	}
	return text
}

// ReplaceDir replaces dir wherever it is the whole of a path or its leading part:
// /src in "-I/src/x", but not in "/src2" or "/usr/src".
func ReplaceDir(text, dir, replacement string) string {
	var out strings.Builder
	copied := 0
	for from := 0; ; {
		at := strings.Index(text[from:], dir)
		if at < 0 {
			break
		}
		start, end := from+at, from+at+len(dir)
		from = start + 1
		if startsPath(text[:start]) && (end == len(text) || strings.IndexByte("/\"',:; \r\n", text[end]) >= 0) {
			out.WriteString(text[copied:start])
			out.WriteString(replacement)
			copied, from = end, end
		}
	}
	if copied == 0 {
		return text
	}
	out.WriteString(text[copied:])
	return out.String()
}

// startsPath reports whether a path can begin after this text: after a separator,
// an option such as -I, or a terminal's colour code.
func startsPath(before string) bool {
	word := before[strings.LastIndexAny(before, " \t\n\"'=,:(@\x1b")+1:]
	return word == "" || (word[0] == '-' || word[0] == '[') && !strings.Contains(word, "/")
}

// Under returns path relative to dir, if it lies there. Both are taken as spelled.
func Under(dir, path string) (string, bool) {
	if path == dir {
		return ".", true
	}
	return strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// Names lists the set's names. Text collapsed by one set can be expanded by any other with the same ones.
func (s Set) Names() []string {
	var names []string
	for _, a := range s {
		names = append(names, a.Name)
	}
	slices.Sort(names)
	return names
}

// Absolute returns a clean path for one that may be relative to dir.
func Absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
