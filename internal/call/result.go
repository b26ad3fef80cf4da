package call

import (
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/atomicfile"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/wire"
)

// An entry names each file by its role in the command, so no entry can write anywhere else.
const (
	outputRole       = "output "
	dependenciesRole = "dependencies "
	keptRole         = "kept "
)

// Cacheable reports whether a whole call of this kind can be stored.
// A link reads libraries that only the linker knows of.
func (c *Call) Cacheable() bool {
	for _, arg := range c.Command.Args {
		if arg.Option != nil && arg.Option.PassOn != "" || arg.Is("gpu-architecture") && arg.Value == "native" {
			return false
		}
	}
	return c.Command.Problem == nil && !c.Command.Links()
}

// FileFor returns the entry's file for something that the call delivered, if the command accounts for it.
func (c *Call) FileFor(destination string, data []byte) (cache.File, bool) {
	for i, path := range c.Command.Outputs() {
		if path == destination {
			return cache.NewFile(outputRole+strconv.Itoa(i), data), true
		}
	}
	for i, path := range c.Command.DependencyFiles() {
		if path == destination {
			return cache.NewFile(dependenciesRole+strconv.Itoa(i), []byte(c.dependencyAnchors().Collapse(string(data)))), true
		}
	}
	role := keptRole + filepath.Base(destination)
	return cache.NewFile(role, data), c.destination(role) == destination
}

// dependencyAnchors are spelled as a dependency file spells paths.
func (c *Call) dependencyAnchors() anchor.Set {
	anchors := slices.Clone(c.World.Anchors)
	for i := range anchors {
		anchors[i].Dir = strings.ReplaceAll(anchors[i].Dir, " ", `\ `)
	}
	return anchors
}

func (c *Call) destination(role string) string {
	if name, ok := strings.CutPrefix(role, keptRole); ok && c.Command.Keeps() && c.isKeptName(name) {
		return c.Command.KeepDir() + name
	}
	paths := c.Command.Outputs()
	number, ok := strings.CutPrefix(role, outputRole)
	if !ok {
		paths, number = c.Command.DependencyFiles(), strings.TrimPrefix(role, dependenciesRole)
	}
	if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(paths) {
		return paths[i]
	}
	return ""
}

var keptSuffixes = []string{".ii", ".module_id", ".cudafe1.cpp", ".cudafe1.c", ".cudafe1.gpu", ".stub.c", ".ptx", ".ltoir", ".cubin", ".fatbin", ".fatbin.c"}

func (c *Call) isKeptName(name string) bool {
	for _, suffix := range keptSuffixes {
		if strings.HasSuffix(name, suffix) {
			return !strings.ContainsAny(name, `/\`)
		}
	}
	return false
}

// Answer delivers the call's stored result and returns its record. If it cannot, it has printed nothing.
func (c *Call) Answer(stdout, stderr io.Writer) (*journal.Record, bool) {
	if !c.Cacheable() {
		return nil, false
	}
	go journal.Prepare()
	entry, ok := c.Cache.Get(c.Key())
	if !ok {
		return nil, false
	}
	return c.Replay(entry, stdout, stderr)
}

// Replay delivers an entry of this call, as Answer does.
func (c *Call) Replay(entry *cache.Entry, stdout, stderr io.Writer) (*journal.Record, bool) {
	record, origin := c.NewRecord(journal.Hit), journal.Cached
	if entry.Remote {
		origin = journal.Remote
	}
	r := wire.NewReader([]byte(entry.Note))
	for range r.Count() {
		record.Stages = append(record.Stages, journal.Stage{Kind: r.String(), Arch: r.String(), Saved: time.Duration(r.Int()), Origin: origin})
	}
	if r.Int() < revision && c.outdated(entry) {
		return nil, false
	}
	for _, file := range entry.Files {
		data := file.Data
		if strings.HasPrefix(file.Name, dependenciesRole) {
			data = []byte(c.dependencyAnchors().Expand(string(data)))
		}
		if path := c.destination(file.Name); path == "" || slices.Contains(c.Command.Inputs(), path) || atomicfile.Write(path, data, 0o666) != nil {
			return nil, false
		}
	}
	// As with nvcc's tools, a stream that cannot be written does not fail the compile.
	if entry.Stdout != "" || entry.Stderr != "" {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}
	if entry.Stdout != "" {
		_, _ = io.WriteString(stdout, c.World.Anchors.Expand(entry.Stdout))
	}
	if entry.Stderr != "" {
		_, _ = io.WriteString(stderr, c.World.Anchors.Expand(entry.Stderr))
	}
	return record, true
}

// Note describes the stages for Answer.
func Note(stages []journal.Stage) string {
	var w wire.Writer
	w.Int(len(stages))
	for _, stage := range stages {
		w.Strings(stage.Kind, stage.Arch)
		w.Int(int(max(stage.Wall, stage.Saved)))
	}
	w.Int(revision)
	return string(w.Data)
}
