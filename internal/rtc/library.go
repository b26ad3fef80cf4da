package rtc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/rtc/message"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

// library is one libnvrtc under one setting of the variables that it reads.
type library struct {
	path      string
	variables []string
	release   options.Release
	workers   pool
	// pchWorker is a single process, because a precompiled header is good only in the one that made it.
	pchWorker pool
	pchTurn   chan struct{}

	// identified closes once files is set. It stays nil if they could not be read.
	identified chan struct{}
	files      *inputs.Set
	identity   digest.Digest
}

// readByNVRTC begin the names of the variables that can reach a compile.
var readByNVRTC = []string{"NVRTC", "NVVM_", "NV_NVVM", "LIBNVVM_", "EDG_", "LLVM_", "SOURCE_DATE_EPOCH="}

func isReadByNVRTC(variable string) bool {
	return slices.ContainsFunc(readByNVRTC, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// library returns the library at path, as a program with that environment would see it.
func (c *Compiler) library(ctx context.Context, path string, env []string) (*library, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	variables := slices.DeleteFunc(slices.Clone(env), func(v string) bool { return !isReadByNVRTC(v) })
	slices.Sort(variables)
	name := path + "\x00" + strings.Join(variables, "\x00")
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.libraries == nil {
		return nil, ErrClosed
	}
	world := &inputs.World{Store: c.store}
	if l := c.libraries[name]; l != nil {
		if !l.isIdentified() {
			return l, nil
		}
		if holds, _ := world.Holds(l.files); holds {
			return l, nil
		}
		l.close()
		delete(c.libraries, name)
	}
	l := &library{path: path, variables: variables, identified: make(chan struct{}), pchTurn: make(chan struct{}, 1)}
	workerEnv := l.workerEnviron(env)
	l.workers = pool{program: c.worker, env: workerEnv}
	l.pchWorker = pool{program: c.worker, env: workerEnv, resident: true}
	if err := c.describe(ctx, l, &cache.Cache{Store: c.store, World: world}); err != nil {
		l.close()
		return nil, err
	}
	c.libraries[name] = l
	return l, nil
}

// workerEnviron is this process's environment, with the program's view of NVRTC and of the loader's path.
func (l *library) workerEnviron(env []string) []string {
	var searched []string
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, loaderPath()+"="); ok && value != "" {
			searched = append(searched, value)
		}
	}
	// Older releases look for their builtins on the loader's path alone.
	searched = append(searched, filepath.Dir(l.path))
	// Under an outer `rtc --exec`, a worker must still reach the real library.
	own := slices.DeleteFunc(os.Environ(), func(v string) bool { return isReadByNVRTC(v) || strings.HasPrefix(v, "KERNKILN_RTC_") })
	return slices.Concat(own, l.variables, []string{
		message.WorkerVariable + "=" + l.path,
		loaderPath() + "=" + strings.Join(searched, string(os.PathListSeparator)),
	})
}

// describe learns the library's version and options, from the cache when it can.
// A new library is hashed beside its first compile, which then need not wait.
func (c *Compiler) describe(ctx context.Context, l *library, known *cache.Cache) error {
	probes := options.Probes()
	key := digest.NewKey(format).Add("library", l.path).Add(probes...).Add(l.variables...).Sum()
	l.release.Native = sync.OnceValues(func() (string, error) {
		e := &exchange{request: message.Fields{{Key: message.Device}}}
		err := l.workers.ask(context.WithoutCancel(ctx), e, c.watch("nvrtc", l.path))
		return e.reply.Text(message.Device), err
	})
	if entry, reply := getMessage(known, key); reply != nil {
		l.release.Version, l.release.Accepted = reply.Text(message.Version), reply.Texts(message.Probe)
		l.identify(entry.Inputs)
		return nil
	}
	e := &exchange{}
	e.request.Add(message.Probe, probes...)
	recorder := known.World.Record(inputs.Now())
	if err := l.workers.ask(ctx, e, c.watch("nvrtc", l.path)); err != nil {
		return fmt.Errorf("loading NVRTC: %w", err)
	}
	l.release.Version, l.release.Accepted = e.reply.Text(message.Version), e.reply.Texts(message.Probe)
	c.background.Go(func() {
		for _, path := range append([]string{l.path}, l.builtins()...) {
			recorder.Program(path)
		}
		files, err := recorder.Set()
		if err != nil {
			close(l.identified)
			return
		}
		putMessage(known, key, e.reply, cache.Entry{Inputs: files})
		l.identify(files)
	})
	return nil
}

// builtins are the libraries beside libnvrtc that hold its built-in headers and libdevice.
func (l *library) builtins() []string {
	var paths []string
	entries, _ := os.ReadDir(filepath.Dir(l.path))
	for _, entry := range entries {
		if name := entry.Name(); strings.Contains(name, "nvrtc-builtins") && !strings.HasSuffix(name, ".a") {
			if path, err := filepath.EvalSymlinks(filepath.Join(filepath.Dir(l.path), name)); err == nil && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func (l *library) identify(files *inputs.Set) {
	key := digest.NewKey(format).Add(l.variables...)
	for _, file := range files.Files {
		key.AddDigest(file.Digest)
	}
	l.files, l.identity = files, key.Sum()
	close(l.identified)
}

func (l *library) isIdentified() bool {
	select {
	case <-l.identified:
		return l.files != nil
	default:
		return false
	}
}

func (l *library) close() {
	l.workers.close()
	l.pchWorker.close()
}
