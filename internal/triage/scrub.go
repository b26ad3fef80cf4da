package triage

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var absolutePath = regexp.MustCompile("(?m)(^|[\\s\"'`=(,@]|-[IL])(?:[A-Za-z]:\\\\|/[\\w.~])(?:[^\\s\"'`/\\\\]*[/\\\\])+")

// scrub takes the user's directories out of a report. Those that are known go first, as they may hold spaces.
func (s *session) scrub(report string) string {
	cwd, _ := os.Getwd()
	home, _ := os.UserHomeDir()
	dirs := []string{cwd, home, s.lab.work.Path}
	for _, input := range s.original.inputs {
		dirs = append(dirs, filepath.Dir(anchor(input)), filepath.Dir(input))
	}
	for _, flag := range s.original.flags {
		if flag.Is(includeOptions...) || flag.Is("library-path") {
			dirs = append(dirs, anchor(flag.Value), flag.Value)
		}
	}
	slices.SortFunc(dirs, func(a, b string) int { return len(b) - len(a) })
	for _, dir := range dirs {
		if strings.ContainsAny(strings.Trim(dir, `./\`), `/\`) {
			report = strings.ReplaceAll(report, dir, "/dir/…")
		}
	}
	return strings.ReplaceAll(absolutePath.ReplaceAllString(report, "${1}…/"), "…/…", "…")
}
