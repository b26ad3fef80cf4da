package call

import (
	"os"
	"path/filepath"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/config"
)

// Root is the directory that is the same project in every checkout.
type Root struct {
	Dir string
	// Marked says that a setting or a marker names it. Otherwise it is only a guess,
	// and two folders of one project may each be taken for a root.
	Marked bool
}

var markers = []string{".git", config.FileName, ".hg", ".jj", "MODULE.bazel"}

// findRoot takes the checkout of the current directory if that holds the source, so
// that a submodule belongs to its parent; else the source's; else what the two share.
func findRoot(setting, cwd string, sources []string) Root {
	if setting != "" {
		return Root{anchor.Absolute(cwd, setting), true}
	}
	sourceDir := cwd
	if len(sources) > 0 {
		sourceDir = filepath.Dir(anchor.Absolute(cwd, sources[0]))
	}
	if dir := markedAbove(cwd); dir != "" && holds(dir, sourceDir) {
		return Root{dir, true}
	}
	if sourceDir != cwd {
		if dir := markedAbove(sourceDir); dir != "" {
			return Root{dir, true}
		}
	}
	shared := cwd
	for !holds(shared, sourceDir) && filepath.Dir(shared) != shared {
		shared = filepath.Dir(shared)
	}
	if filepath.Dir(shared) == shared {
		return Root{Dir: sourceDir}
	}
	return Root{Dir: shared}
}

func holds(dir, path string) bool {
	_, inside := anchor.Under(dir, path)
	return inside
}

// markedAbove passes over the home directory, which is often a checkout of settings.
func markedAbove(dir string) string {
	for home := os.Getenv("HOME"); filepath.Dir(dir) != dir && dir != home; dir = filepath.Dir(dir) {
		for _, marker := range markers {
			if _, err := os.Lstat(dir + "/" + marker); err == nil {
				return dir
			}
		}
	}
	return ""
}
