package build

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/pptext"
	"github.com/kernkiln/kernkiln/internal/toolchain"
)

// action is a step whose result depends on nothing but what is listed here.
type action struct {
	tool *toolchain.Tool
	// args stand for the step's own in the key.
	args []string
	// reads identifies each input. For one that is not text, both sums are its digest.
	reads map[string]pptext.Sums
	// placeFree says that no file name or line number of its input can reach its output.
	placeFree bool
	// volatile says that it reads something more after all, and must always run.
	volatile bool

	// run does the work in dir, which holds the inputs.
	run func(ctx context.Context, dir string) (output, error)
	// quotes, if set, returns the files that a diagnostic was read from.
	quotes func(output) (*inputs.Set, error)
}

func whole(sum digest.Digest) pptext.Sums { return pptext.Sums{Tokens: sum, Exact: sum} }

// readsOf starts an action's reads with every input taken whole.
func (b *build) readsOf(n *node) map[string]pptext.Sums {
	reads := map[string]pptext.Sums{}
	for _, port := range n.Reads {
		reads[port.Name] = whole(b.artifact(port).digest)
	}
	return reads
}

// family is the part of a key that does not depend on the inputs.
func (b *build) family(kind string, tool *toolchain.Tool, args []string) digest.Key {
	return digest.NewKey(kind).Add(call.Generation).AddDigest(tool.Identity).Add(args...).Add(b.Call.Environment()...)
}

// keys returns the exact key and then, if the action may use one, the key on tokens.
func (b *build) keys(n *node, a *action) []digest.Digest {
	exact, tokens := b.family("stage", a.tool, a.args), b.family("stage by tokens", a.tool, a.args)
	differ := false
	for _, name := range sortedKeys(a.reads) {
		exact.Add(name).AddDigest(a.reads[name].Exact)
		tokens.Add(name).AddDigest(a.reads[name].Tokens)
		differ = differ || a.reads[name].Exact != a.reads[name].Tokens
	}
	n.facts = factsOf(a)
	if a.placeFree && differ && b.Call.Config.Incremental {
		return []digest.Digest{exact.Sum(), tokens.Sum()}
	}
	return []digest.Digest{exact.Sum()}
}

// reuse gives the node its outputs: from the cache, from another call that is making them, or by running.
func (b *build) reuse(ctx context.Context, n *node, a *action) error {
	keys := b.keys(n, a)
	// A tool that is changing may not be the one that was identified.
	if a.volatile = a.volatile || a.tool.Inputs == nil; a.volatile {
		_, err := b.produce(ctx, n, a)
		return err
	}
	usable := keys
	if n.exact {
		usable = keys[:1]
	}
	if found, err := b.restore(n, usable, b.Call.Cache.Get); found || err != nil {
		return err
	}
	release, waited := b.claim(ctx, n, usable[len(usable)-1])
	if waited {
		if found, err := b.restore(n, usable, b.Call.Cache.Get); found || err != nil {
			release()
			return err
		}
	}
	if found, err := b.fetch(ctx, n, usable); found || err != nil {
		release()
		return err
	}
	entry, err := b.produce(ctx, n, a)
	b.upkeep.Go(func() {
		defer release()
		if entry == nil {
			return
		}
		// A diagnostic holds line numbers, so it is kept only for the same ones.
		if entry.Stdout+entry.Stderr != "" {
			keys = keys[:1]
		}
		if unchanged, _ := b.Call.World.Holds(clone(a.tool.Inputs)); unchanged {
			b.Call.Cache.Put(entry, keys...)
			b.Remote.Share(entry, keys...)
		} else {
			b.evidence.distrust(n.Program + " was being replaced")
		}
	})
	return err
}

// clone is for checking a set that other steps share, since a check notes stamps in it.
func clone(set *inputs.Set) *inputs.Set {
	copied, _ := inputs.Merge(set)
	return copied
}

// needed leaves out what no step and no user will ever read.
func (n *node) needed() []plan.Port {
	return slices.DeleteFunc(slices.Clone(n.Writes), func(port plan.Port) bool {
		return port.File.Destination == "" && (port == n.Written(".cudafe1.c") || port == n.Written(".cudafe1.gpu"))
	})
}

func (b *build) restore(n *node, keys []digest.Digest, get func(digest.Digest) (*cache.Entry, bool)) (bool, error) {
	for i, key := range keys {
		entry, ok := get(key)
		if !ok || slices.ContainsFunc(n.needed(), func(port plan.Port) bool { return entry.File(port.Name) == nil }) {
			continue
		}
		dir, err := b.stepDir()
		for _, port := range n.needed() {
			file := entry.File(port.Name)
			if err == nil {
				err = rewrite(dir+port.Name, file.Data)
			}
			b.artifacts.Store(port.File, &artifact{path: dir + port.Name, digest: file.Digest, stale: i > 0 && hasPlaces(port) || b.inheritsStale(n)})
		}
		n.stdout, n.stderr = b.Call.World.Anchors.Expand(entry.Stdout), b.Call.World.Anchors.Expand(entry.Stderr)
		if n.record.Origin != journal.Ran {
			n.record.Origin, n.record.Saved = journal.Cached, entry.Took
		}
		if entry.Remote {
			n.record.Origin = journal.Remote
		}
		return true, err
	}
	return false, nil
}

// hasPlaces reports whether an output carries line markers even when the code that it holds is free of places.
func hasPlaces(port plan.Port) bool { return hasSuffix(port.Name, ".cudafe1.cpp", ".stub.c", ".s") }

func (b *build) inheritsStale(n *node) bool {
	return slices.ContainsFunc(n.Reads, func(port plan.Port) bool { return b.artifact(port).stale })
}

// produce runs an action, and returns the entry to store, if there is one.
func (b *build) produce(ctx context.Context, n *node, a *action) (*cache.Entry, error) {
	dir, err := b.stepDir(n.Reads...)
	if err != nil {
		return nil, err
	}
	out, err := a.run(ctx, dir)
	n.stdout, n.stderr = out.stdout, out.stderr
	if err != nil {
		return nil, err
	} else if out.Status != 0 {
		return nil, out.failure()
	}
	anchors := b.Call.World.Anchors
	entry := &cache.Entry{Stdout: anchors.Collapse(out.stdout), Stderr: anchors.Collapse(out.stderr), Took: out.Wall}
	for _, port := range n.needed() {
		data, err := os.ReadFile(dir + port.Name)
		if err != nil {
			return nil, plan.Unsupportedf("unknown-plan", "%s did not write %s", n.Label(), port.File.Name)
		}
		file := cache.NewFile(port.Name, data)
		entry.Files = append(entry.Files, file)
		b.artifacts.Store(port.File, &artifact{path: dir + port.Name, digest: file.Digest, stale: b.inheritsStale(n)})
	}
	if stray := strayFile(dir, n); stray != "" {
		return nil, plan.Unsupportedf("unknown-output", "%s wrote %s", n.Label(), stray)
	}
	if a.quotes != nil && !out.silent() {
		if entry.Inputs, err = a.quotes(out); err != nil {
			return nil, nil
		}
	}
	return entry, nil
}

// strayFile returns a file in a step's directory that the plan knows nothing of, or empty.
func strayFile(dir string, n *node) string {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if n.isStray(entry.Name()) {
			return entry.Name()
		}
	}
	return ""
}

func (n *node) isStray(name string) bool {
	known := slices.ContainsFunc(slices.Concat(n.Reads, n.Writes), func(port plan.Port) bool { return port.Name == name })
	return !known && !strings.HasPrefix(name, ownPrefix) && !hasSuffix(name, ".fatbin.c", ".lgenfe.bc")
}

// ownPrefix starts the name of each file that kernkiln adds to a step's directory.
const ownPrefix = "kernkiln-"
