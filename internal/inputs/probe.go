package inputs

import (
	"os"
	"strings"
)

// A file that __has_include finds is never read, so nothing but its name shows that it was there.

// Listings are the names, in lower case, that directories held before a preprocessor searched them.
// Without one, a probe that finds nothing in a directory that has since changed cannot be trusted.
type Listings map[string]map[string]bool

// List lists directories now.
func (w *World) List(dirs ...string) Listings {
	listings := Listings{}
	for _, dir := range dirs {
		dir = searchRoot(dir, "")
		listings[dir] = w.listing(dir, stat(dir+"/."))
	}
	return listings
}

// Probe is LookUp for a file that may not have been read.
func (r *Recorder) Probe(dir, name string) bool { return r.followProbe(dir, name, maxLinks) }

func (r *Recorder) followProbe(dir, name string, links int) bool {
	dir, name, found := r.walk(dir, name)
	if !found.exists && r.mayHaveHeld(dir, name) {
		r.fail("%s/%s may have been removed during the compile", dir, name)
	}
	// A link's target can go without a change to the link's directory.
	if found.exists || found.dangling {
		if target, err := os.Readlink(dir + "/" + name); err == nil && links > 0 {
			r.followProbe(dir+"/", target, links-1)
		}
	}
	return found.exists && !found.isDir
}

func (r *Recorder) mayHaveHeld(dir, name string) bool {
	if before, ok := r.Before[dir]; ok {
		name = strings.ToLower(name)
		return before[name] && !list(dir)[name]
	}
	searched := r.dirs[dir]
	return searched != nil && searched.status.exists && !searched.status.settledBefore(r.started)
}
