// Package pch precompiles the leading part of a host text with gcc, in the background.
package pch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kernkiln/kernkiln/internal/anchor"
	"github.com/kernkiln/kernkiln/internal/background"
	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/machine"
	"github.com/kernkiln/kernkiln/internal/pptext"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/store"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// Job is the background job that makes one precompiled header.
const Job = "precompile"

// Order says what to precompile. The text itself is the job's descriptor 3.
type Order struct {
	CacheDir string
	MaxSize  int64
	Key      digest.Digest
	Length   int
	// Path and Args run the compiler, given an input and an output.
	Path string
	Args []string
	Cwd  string
	// The entry at IncludedKey must still identify the text's headers as Included once they have been read.
	Anchors               anchor.Set
	IncludedKey, Included digest.Digest
	// Urgent says that other sources of a running build are about to need it.
	Urgent bool
}

const (
	// sizePerTextByte and memoryPerTextByte are a little above what gcc 12 needs for the C++ library.
	sizePerTextByte   = 50
	memoryPerTextByte = 200
	timeLimit         = 5 * time.Minute
)

func triedKey(key digest.Digest) digest.Digest {
	return digest.NewKey("precompiling failed").AddDigest(key).Sum()
}

// Start orders a header to be made from the start of the text at path, if that can pay.
func Start(order Order, items *store.Store, path string, env []string) {
	tooLarge := int64(order.Length)*sizePerTextByte > order.MaxSize/10 || int64(order.Length)*memoryPerTextByte > machine.ReadMemory().Available/4
	if tooLarge || !items.Used(triedKey(order.Key)).IsZero() {
		return
	}
	text, err := os.Open(path)
	if err != nil {
		return
	}
	defer text.Close()
	if encoded, err := json.Marshal(order); err == nil {
		_ = background.Start(Job, []string{string(encoded)}, env, text) // without it, compiles are only slower
	}
}

// Make is the background job. One runs at a time, so that it never crowds a build.
func Make(args []string) error {
	background.Detach(1)
	var order Order
	if len(args) != 1 || json.Unmarshal([]byte(args[0]), &order) != nil {
		return errors.New("precompiling is started by a compile")
	}
	lock := flock.New(filepath.Join(order.CacheDir, "slots", "precompile"))
	if held, err := lock.TryLock(); !held {
		return err
	}
	defer lock.Close()
	items := store.Open(order.CacheDir, order.MaxSize)
	if !order.Urgent {
		background.Yield()
	}
	work, err := workdir.New(order.CacheDir)
	if err != nil {
		return err
	}
	defer work.Remove()
	prefix := make([]byte, order.Length)
	if _, err := os.NewFile(3, "text").ReadAt(prefix, 0); err != nil {
		return err
	}
	header := filepath.Join(work.Path, "prefix.h")
	if err := os.WriteFile(header, prefix, 0o600); err != nil {
		return err
	}
	var said bytes.Buffer
	cmd := &exec.Cmd{Path: order.Path, Dir: order.Cwd, Args: append(order.Args, "-x", "c++-header", header, "-o", header+".gch"), Env: work.Environ(os.Environ()), Stdout: &said, Stderr: &said}
	result, err := proc.Run(context.Background(), cmd, proc.Watch{Timeout: timeLimit})
	made, missing := os.ReadFile(header + ".gch")
	if _, gone := os.Stat(work.Path); gone != nil {
		return gone // the cache has been removed, and must not come back
	}
	if err := os.Chdir(order.Cwd); err != nil {
		return err
	}
	entries := cache.Cache{Store: items, World: &inputs.World{Anchors: order.Anchors, Store: items}}
	if entry, ok := entries.Get(order.IncludedKey); !ok || !strings.HasPrefix(entry.Note, string(order.Included[:])) {
		return errors.New("a header has changed")
	}
	// A compile with the header would not repeat what was said here.
	if err != nil || result.Status != 0 || said.Len() > 0 || missing != nil {
		items.Put(triedKey(order.Key), nil)
	} else {
		items.PutPlain(order.Key, made)
	}
	return items.Close()
}

// Body returns the text that follows a precompiled prefix. gcc does not save the state of its
// pragmas, so those about diagnostics are repeated, and any other must have been undone.
func Body(text []byte, length int) ([]byte, bool) {
	var replayed []byte
	open := 0
	for _, pragma := range pptext.Pragmas(text[:length]) {
		words := string(bytes.Join(bytes.Fields(pragma)[1:], nil))
		has := func(prefixes ...string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(words, prefix) })
		}
		switch {
		case has("GCCdiagnosticwarning", "GCCdiagnosticerror"):
			return nil, false // a template under it would be instantiated in silence
		case has("GCCdiagnostic"):
			replayed = append(replayed, pragma...)
		case has("GCCvisibilitypush", "pack(push", "GCCpush_options"):
			open++
		case has("GCCvisibilitypop", "pack(pop", "GCCpop_options"):
			open--
		case open > 0 && has("pack", "GCCtarget", "GCCoptimize"), has("unroll", "nounroll", "GCCunroll", "GCCivdep", "nv_", "diag_", "hd_"):
		default:
			return nil, false
		}
	}
	return append(replayed, text[length:]...), open == 0
}
