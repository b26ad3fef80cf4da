package inputs

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/store"
)

// World is the present, as one call sees it. It is safe for concurrent use.
type World struct {
	Anchors anchor.Set
	// Values are the caller's own conditions, such as the current directory.
	Values map[string]string
	// Store remembers the digests of programs.
	Store *store.Store

	contents sync.Map // contentKey → func() (*content, error)
	listings sync.Map // a directory's stamp → func() map[string]bool
}

// Variable names the condition on an environment variable.
func Variable(name string) string { return "$" + name }

// OnPath names the condition on which program a name finds in PATH.
func OnPath(program string) string { return "?" + program }

// Value is the current value of a condition.
func (w *World) Value(name string) string {
	if variable, ok := strings.CutPrefix(name, "$"); ok {
		if value, set := os.LookupEnv(variable); set {
			return "=" + value
		}
		return ""
	}
	if program, ok := strings.CutPrefix(name, "?"); ok {
		path, _ := exec.LookPath(program)
		return w.Anchors.Collapse(path)
	}
	return w.Values[name]
}

// Conditions returns the set that holds while the named conditions keep their values.
func (w *World) Conditions(names ...string) *Set {
	set := &Set{}
	for _, name := range names {
		set.Conditions = append(set.Conditions, Condition{name, w.Value(name)})
	}
	return set
}

// content is a file's digest and, once Includes has asked, what its text holds.
type content struct {
	status status
	digest digest.Digest
	source func() *Source
}

type contentKey struct {
	path  string
	stamp uint64
}

// read loads a file once for each stamp that it has during the call.
func (w *World) read(path string, st status, program bool) (*content, error) {
	load := func() (*content, error) {
		if program {
			sum, err := w.programDigest(path, st)
			return &content{status: st, digest: sum}, err
		}
		text, err := os.ReadFile(path)
		sum := digest.Of(text)
		return &content{st, sum, sync.OnceValue(func() *Source {
			source := Scan(text)
			source.Digest = sum
			return source
		})}, err
	}
	if program || !st.settledBefore(Now()) {
		return load()
	}
	once, _ := w.contents.LoadOrStore(contentKey{path, st.stamp}, sync.OnceValues(load))
	return once.(func() (*content, error))()
}

func (w *World) programDigest(path string, st status) (digest.Digest, error) {
	id := digest.NewKey("program").Add(strconv.FormatUint(st.stamp, 16)).Sum()
	if known, ok := w.Store.Get(id); ok && len(known) == len(id) {
		return digest.Digest(known), nil
	}
	settled := st.settledBefore(Now())
	sum, err := digest.OfProgram(path)
	if err == nil && settled && stat(path).stamp == st.stamp {
		w.Store.Put(id, sum[:])
	}
	return sum, err
}

// lookUps returns a function that stats names in dir, but first asks a listing of it, which spares a
// system call for each of the thousands of names that are not there. Case is folded for the file systems that do.
func (w *World) lookUps(dir string, st status) func(name string) status {
	var listed map[string]bool
	if st.exists && st.size <= maxListedDir {
		listed = w.listing(dir, st)
	}
	return func(name string) status {
		if !st.exists || listed != nil && !listed[strings.ToLower(name)] && name != "." && name != ".." {
			return status{}
		}
		return statEntry(dir + "/" + name)
	}
}

// listing lists a directory once for each stamp that it has during the call.
func (w *World) listing(dir string, st status) map[string]bool {
	if !st.exists || !st.settledBefore(Now()) {
		return list(dir)
	}
	once, _ := w.listings.LoadOrStore(st.stamp, sync.OnceValue(func() map[string]bool { return list(dir) }))
	return once.(func() map[string]bool)()
}

func statEntry(path string) status {
	st := stat(path)
	if !st.exists {
		_, err := os.Lstat(path)
		st.dangling = err == nil
	}
	return st
}

// maxListedDir is the size of a directory that takes longer to list than to ask.
const maxListedDir = 64 << 10

func list(dir string) map[string]bool {
	file, err := os.Open(dir + "/.")
	if err != nil {
		return nil
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	if err != nil {
		return nil
	}
	folded := make(map[string]bool, len(names))
	for _, name := range names {
		folded[strings.ToLower(name)] = true
	}
	return folded
}
