package inputs

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/anchor"
)

// SearchPath is where a preprocessor looks for headers, in order. It includes
// directories that do not exist, because they may later.
type SearchPath struct{ Quote, Angle []string }

// Preprocessed is what one run of a preprocessor read.
type Preprocessed struct {
	Path SearchPath
	// Files were read from disk, and are spelled as the preprocessor spelled them.
	Files []string
	// Texts were read from elsewhere: headers in memory, or options restated as directives.
	// Their quoted names are looked up from the current directory.
	Texts []*Source
	// Probes are macros defined by an earlier run that stand for __has_include.
	Probes []string
}

// Summary is what the files of a run have in common.
type Summary struct {
	// Sources has an entry for each file that could be read.
	Sources map[string]*Source
	// Probes are the macros that stand for __has_include.
	Probes []string
}

// Includes records the files that a preprocessor read, and every place where a
// new file would have been found instead or would change a __has_include.
func (r *Recorder) Includes(run Preprocessed) Summary {
	summary := Summary{Sources: make(map[string]*Source, len(run.Files))}
	search := searcher{r, run.Path, map[Lookup]bool{}}
	all := slices.Clone(run.Texts)
	var computedIn, quotedProbes, dirs []string
	visit := func(dir string, source *Source) {
		for _, lookup := range source.Lookups {
			search.lookUp(dir, lookup)
			if lookup.Quoted && lookup.inMacro {
				quotedProbes = append(quotedProbes, lookup.Name)
			}
		}
		if source.ComputedInclude {
			computedIn = append(computedIn, dir)
		}
		if len(source.calls) > 0 || len(source.Lookups) > 0 {
			dirs = append(dirs, dir)
		}
	}
	for _, text := range run.Texts {
		visit("", text)
	}
	for _, path := range run.Files {
		if c := r.add(path, false); c != nil {
			source := c.source()
			summary.Sources[path], all = source, append(all, source)
			dir, _ := filepath.Split(path)
			visit(dir, source)
			if source.embeds {
				r.fail("%s reads a file that the preprocessor does not name", path)
			}
		}
	}
	// A macro's quoted name is looked up beside the file that uses the macro.
	dirs = distinct(dirs)
	for _, name := range distinct(quotedProbes) {
		if filepath.Ext(name) != "" && !strings.ContainsAny(name, " %") {
			for _, dir := range dirs {
				r.Probe(dir, name)
			}
		}
	}
	if len(computedIn) > 0 {
		search.computed(distinct(computedIn), run.Files)
	}
	r.addSkippedCopies(summary.Sources)
	summary.Probes = r.probes(all, run.Probes)
	return summary
}

// addSkippedCopies covers the headers that gcc read and never named: it takes
// any file with the size, date and text of a #pragma once header for that header.
func (r *Recorder) addSkippedCopies(read map[string]*Source) {
	sizes, stamps := map[int64]bool{}, map[uint64]bool{}
	for path, source := range read {
		if source.Once {
			st := r.files[path].status
			sizes[st.size], stamps[st.stamp] = true, true
		}
	}
	var copies []string
	for dir, searched := range r.dirs {
		for name, found := range searched.found {
			if found.exists && !found.isDir && sizes[found.size] && !stamps[found.stamp] {
				copies = append(copies, dir+"/"+name)
			}
		}
	}
	for _, path := range distinct(copies) {
		r.File(path)
	}
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

type searcher struct {
	recorder *Recorder
	path     SearchPath
	done     map[Lookup]bool
}

func (s searcher) lookUp(includerDir string, lookup Lookup) {
	find := s.recorder.LookUp
	if lookup.Everywhere {
		find = s.recorder.Probe
	}
	if lookup.Quoted && find(includerDir, lookup.Name) && !lookup.Everywhere || s.done[lookup] {
		return
	}
	s.done[lookup] = true
	dirs := s.path.Angle
	if lookup.Quoted {
		dirs = slices.Concat(s.path.Quote, dirs)
	}
	for _, dir := range dirs {
		if find(dir, lookup.Name) && !lookup.Everywhere {
			return
		}
	}
}

// computed covers an #include whose name a macro made. It named one of the files
// read, so each of them is looked up under every name that could have found it.
func (s searcher) computed(includerDirs, files []string) {
	for _, file := range files {
		for _, dir := range slices.Concat(s.path.Quote, s.path.Angle, includerDirs) {
			name, ok := anchor.Under(dir, file)
			if dir == "" {
				name, ok = file, !filepath.IsAbs(file)
			}
			if !ok {
				continue
			}
			s.lookUp("", Lookup{Name: name})
			for _, dir := range slices.Concat(includerDirs, s.path.Quote) {
				s.recorder.LookUp(dir, name)
			}
		}
	}
}

// probes returns the macros that stand for __has_include, and fails the recording
// if one is given a name that only the preprocessor can work out.
func (r *Recorder) probes(sources []*Source, known []string) []string {
	probes := map[string]bool{"__has_include": true, "__has_include_next": true, "__has_include__": true}
	for _, name := range known {
		probes[name] = true
	}
	names := slices.Clone(known)
	for grew := true; grew; {
		grew = false
		for _, source := range sources {
			for _, c := range source.calls {
				switch {
				case !probes[c.callee] || probes[c.forwardedBy]:
				case c.forwardedBy == "":
					r.fail("a macro supplies the name for %s", c.callee)
				default:
					probes[c.forwardedBy], grew, names = true, true, append(names, c.forwardedBy)
				}
			}
		}
	}
	return names
}
