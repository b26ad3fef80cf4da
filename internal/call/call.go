// Package call is one nvcc command as the cache sees it: its place, its key, and the
// replay of its result. A hit runs only this, so it imports nothing that is slow to start.
package call

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/store"
)

// Generation is in every key. Raise it with any change after which a stored result would be wrong.
const Generation = "3"

// The names of the conditions that tie a result to one place.
const (
	AtCwd     = "the current directory"
	AtRoot    = "the project's directory"
	AtToolkit = "the toolkit's directory"
	AtOutput  = "the output's name"
)

// Call is one command, and the cache that it uses.
type Call struct {
	Config *config.Config
	// Compiler is nvcc's resolved path, and Words are its arguments as given.
	Compiler string
	Words    []string
	Command  *cmdline.Command

	// Pwd is what tools call Cwd in their output. The two differ under Bazel, whose
	// PWD=/proc/self/cwd would name another directory in each process.
	Pwd          string
	Cwd, Toolkit string
	Root         Root

	// Began is from inputs.Now, before any file was read.
	Began time.Time
	Start time.Time
	World *inputs.World
	Cache *cache.Cache
}

// New reads a command. It writes nothing.
func New(cfg *config.Config, compiler string, words []string) (*Call, error) {
	c := &Call{Config: cfg, Compiler: compiler, Words: words, Start: time.Now(), Began: inputs.Now()}
	var err error
	c.Pwd, err = os.Getwd()
	if c.Cwd = c.Pwd; strings.HasPrefix(c.Pwd, "/proc/") {
		c.Cwd, err = syscall.Getwd()
	}
	if err != nil {
		return nil, err
	}
	c.Command = cmdline.Parse(words)
	c.Toolkit = filepath.Dir(filepath.Dir(compiler))
	c.Root = findRoot(cfg.Root, c.Cwd, c.Command.Inputs())
	anchors := []anchor.Anchor{{Name: anchor.Root, Dir: c.Root.Dir}, {Name: anchor.Cwd, Dir: c.Cwd}}
	if c.Toolkit != "/usr" {
		anchors = append(anchors, anchor.Anchor{Name: anchor.Toolkit, Dir: c.Toolkit})
	}
	items := store.Open(cfg.Dir, cfg.MaxSize)
	c.World = &inputs.World{Anchors: anchor.NewSet(anchors...), Store: items}
	c.World.Values = map[string]string{
		AtCwd: c.Cwd, AtRoot: c.Root.Dir, AtToolkit: c.Toolkit,
		AtOutput: c.World.Anchors.Collapse(c.Command.Value("output-file")),
	}
	c.Cache = &cache.Cache{Store: items, World: c.World}
	return c, nil
}

// Flags returns the arguments that can change a result, collapsed by anchors. The output's
// name is left out; a result that holds it says so with the condition AtOutput.
func (c *Call) Flags() []string {
	var flags []string
	for _, arg := range c.Command.Args {
		if arg.Within == "" && !arg.Is("output-file", "threads", "jobserver", "objdir-as-tempdir") {
			flags = append(flags, c.World.Anchors.Collapse(strings.Join(arg.Words, "\x00")))
		} else if arg.Within != "" {
			flags = append(flags, "\x00within") // holds the place of the file among the other arguments
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Command.Verbatim)) {
		flags = append(flags, c.World.Anchors.Collapse(name+": "+c.Command.Verbatim[name]))
	}
	return flags
}

// Place is what the key knows of where the call runs. Within a marked project that is the
// directory under the root, which tells apart the same command in two of its folders.
func (c *Call) Place() string {
	if relative, inside := anchor.Under(c.Root.Dir, c.Cwd); inside {
		return relative
	}
	return anchor.Cwd
}

// Key names the whole call. Everything on disk is left to the entry's inputs.
func (c *Call) Key() digest.Digest {
	mode := "faithful"
	if c.Config.TrimPaths {
		mode = "trimmed"
	}
	if c.Root.Marked {
		mode += ", in a project"
	}
	return digest.NewKey("call").Add(Generation, mode, strconv.Itoa(len(c.Command.Outputs())), c.Place(), c.World.Anchors.Collapse(c.Compiler)).
		Add(c.Flags()...).Add(c.Environment()...).Sum()
}

var (
	variables = []string{
		"INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "COMPILER_PATH",
		"SOURCE_DATE_EPOCH", "LANG", "LANGUAGE", "LD_PRELOAD", "LD_LIBRARY_PATH", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES",
	}
	variablePrefixes = []string{"NVCC_", "NVVM", "NV_NVVM", "LIBNVVM", "PTXAS", "CUDAFE", "CICC_", "OCG_", "GCC_", "CCC_", "CLANG_", "LC_", "NIX_CFLAGS", "SPACK_"}
)

// Environment returns, sorted and collapsed, the variables that the compilers are known to read.
// Those that add flags are left out, because their words are in the command.
func (c *Call) Environment() []string {
	var relevant []string
	for _, assignment := range os.Environ() {
		name, _, _ := strings.Cut(assignment, "=")
		known := slices.Contains(variables, name) || slices.ContainsFunc(variablePrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if known && name != cmdline.PrependVariable && name != cmdline.AppendVariable {
			relevant = append(relevant, c.World.Anchors.Collapse(assignment))
		}
	}
	if c.Pwd != c.Cwd {
		relevant = append(relevant, "PWD="+c.Pwd)
	}
	slices.Sort(relevant)
	return relevant
}

// NewRecord starts the call's record.
func (c *Call) NewRecord(outcome journal.Outcome) *journal.Record {
	return &journal.Record{Start: c.Start.UTC(), Dir: c.Cwd, Sources: c.Command.Inputs(), Outputs: c.Command.Outputs(), Outcome: outcome}
}

// Finish writes the record and settles the store. Its error is about the cache, never the compile.
func (c *Call) Finish(record *journal.Record) error {
	record.Wall = time.Since(c.Start)
	failure := journal.Open(c.Config.Dir).Append(record)
	if err := c.Cache.Store.Close(); err != nil {
		return err
	}
	return failure
}
