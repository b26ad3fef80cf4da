package rtc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/cpp"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

// relativeMark follows the program's directory in paths that were relative.
// Only those move with the directory when another checkout uses the entry.
const relativeMark = "/././."

func (c *Compiler) worldOf(dir string) *inputs.World {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.world == nil || c.worldDir != dir {
		c.world = &inputs.World{Store: c.store, Anchors: anchor.NewSet(anchor.Anchor{Name: anchor.Cwd, Dir: dir + relativeMark})}
		c.worldDir = dir
	}
	return c.world
}

// absolute does not clean the path, which would be wrong through a link.
func (p *Program) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return p.Dir + relativeMark + "/" + path
}

// beside is the directory in which a file's quoted includes are looked for first.
func (p *Program) beside(file string) string {
	dir, _ := filepath.Split(p.absolute(file))
	return dir
}

// onDisk returns the file that a line of NVRTC's trace names, or empty for a header in memory.
func (p *Program) onDisk(line string) string {
	name := strings.TrimLeft(line, " ")
	path := p.absolute(name)
	if (strings.HasPrefix(name, "__nv_") || slices.Contains(p.HeaderNames, name)) && !exists(path) {
		return ""
	}
	return path
}

func (p *Program) headersRead(trace []string) ([]string, error) {
	if len(trace) == 0 {
		return nil, errors.New("NVRTC did not list the headers that it read")
	}
	var paths []string
	for _, line := range distinct(trace) {
		if path := p.onDisk(line); path != "" {
			paths = append(paths, path)
		}
	}
	return distinct(paths), nil
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// readAhead hashes and scans the headers while NVRTC is still at work on them.
type readAhead struct {
	lines chan string
	done  chan struct{}
}

func (k *call) readAhead() readAhead {
	ahead := readAhead{make(chan string, 4096), make(chan struct{})}
	go func() {
		defer close(ahead.done)
		recorder := k.cache.World.Record(inputs.Now())
		for line := range ahead.lines {
			if path := k.onDisk(line); path != "" {
				recorder.Includes(inputs.Preprocessed{Files: []string{path}})
			}
		}
	}()
	return ahead
}

func (r readAhead) add(line string) {
	select {
	case r.lines <- line:
	default: // it is read later instead
	}
}

func (r readAhead) finish() {
	close(r.lines)
	<-r.done
}

func (p *Program) includeDirs(t *options.Translation) []string {
	var dirs []string
	for _, dir := range t.IncludeDirs() {
		dirs = append(dirs, p.absolute(dir))
	}
	return dirs
}

// recordInputs records the headers that were read, and each place where a new one would
// be found instead. A source in a scratch directory has nothing beside it to record.
func (k *call) recordInputs(t *options.Translation, read []string, inScratch bool, started time.Time) (*inputs.Set, error) {
	recorder := k.cache.World.Record(started)
	recorder.Before = k.before
	run := inputs.Preprocessed{Files: read, Path: inputs.SearchPath{Angle: k.includeDirs(t)}}
	// The recorder would look beside text in memory in this process's directory. NVRTC
	// looks beside the text's name, so those look-ups are made here.
	var homes, quoted []string
	computed := false
	add := func(home, text string) {
		source := inputs.Scan([]byte(text))
		for i, lookup := range source.Lookups {
			if lookup.Quoted && home != "" {
				recorder.LookUp(home, lookup.Name)
			}
			if lookup.Quoted && lookup.Everywhere {
				quoted = append(quoted, lookup.Name)
			}
			source.Lookups[i].Quoted = lookup.Quoted && lookup.Everywhere
		}
		if home != "" {
			homes = append(homes, home)
		}
		run.Texts, computed = append(run.Texts, source), computed || source.ComputedInclude
	}
	if inScratch {
		add("", k.Source)
	} else {
		add(k.beside(k.name()), k.Source)
	}
	for i, name := range k.HeaderNames {
		add(k.beside(name), k.HeaderTexts[i])
	}
	add(k.beside(""), directives(t))
	for _, source := range recorder.Includes(run).Sources {
		for _, lookup := range source.Lookups {
			if lookup.Quoted && lookup.Everywhere && filepath.Ext(lookup.Name) != "" {
				quoted = append(quoted, lookup.Name) // a macro's __has_include looks beside its user
			}
		}
	}
	homes = distinct(homes)
	if computed {
		quoted = append(quoted, namesUnder(slices.Concat(homes, run.Path.Angle), read)...)
	}
	for _, home := range homes {
		for _, name := range quoted {
			recorder.Probe(home, name)
		}
	}
	return recorder.Set()
}

// directives restates the options that act as preprocessor directives.
func directives(t *options.Translation) string {
	var text strings.Builder
	for _, macro := range t.Macros() {
		fmt.Fprintf(&text, "#define %s\n", strings.Replace(macro, "=", " ", 1))
	}
	for _, header := range t.PreIncludes() {
		fmt.Fprintf(&text, "#include \"%s\"\n", header)
	}
	if !t.LooksBeside() {
		// A file beside its includer no longer ends the search, so any name may have found each header.
		text.WriteString("#include ANY\n")
	}
	return text.String()
}

// namesUnder lists every name by which one of the files could have been found.
func namesUnder(dirs, files []string) []string {
	var names []string
	for _, file := range files {
		for _, dir := range dirs {
			if name, ok := anchor.Under(dir, file); ok {
				names = append(names, name)
			}
		}
	}
	return names
}

// isCCCL is true of libcu++, whose hundreds of headers use no clock, and
// use __FILE__ only for messages, which show in the output.
func isCCCL(path string) bool {
	return strings.Contains(path, "/cuda/std/") || strings.Contains(path, "/cuda/__")
}

// builtinMacros fails if the program reads the clock, and reports whether it may compute with its own path.
func (k *call) builtinMacros(t *options.Translation, read []string) (namesItself bool, err error) {
	texts := slices.Concat([]string{k.Source}, k.HeaderTexts, k.Expressions, t.Macros())
	for _, path := range read {
		if isCCCL(path) {
			continue
		}
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return false, fmt.Errorf("%s is not a file that can be read again", path)
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return false, err
		}
		texts = append(texts, string(text))
	}
	for _, text := range texts {
		for _, macro := range []string{"__DATE__", "__TIME__", "__TIMESTAMP__"} {
			if cpp.Mentions(text, macro) {
				return false, errors.New("the program uses " + macro)
			}
		}
		for _, word := range []string{"__FILE__", "__BASE_FILE__", "__builtin_FILE", "source_location"} {
			namesItself = namesItself || strings.Contains(text, word)
		}
	}
	return namesItself, nil
}
