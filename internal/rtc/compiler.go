// Package rtc compiles with NVRTC for all three of its users: the rtc command,
// the public nvrtc package and the drop-in library. It loads no library itself; workers do.
package rtc

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"sync"

	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
	"github.com/kernkiln/kernkiln/internal/store"
)

// WorkerProgram is the companion program that holds libnvrtc for the kernkiln command.
const WorkerProgram = "kernkiln-rtc"

// format begins every key, and changes with what an entry means.
const format = "nvrtc 1"

// ErrClosed is the error of a compile after Close.
var ErrClosed = errors.New("the compiler is closed")

// Compiler is safe for concurrent use.
type Compiler struct {
	// Warn, if set, hears of a compile that is slow. Advice ends the watchdog's messages.
	Warn   func(line string)
	Advice string

	config     *config.Config
	worker     string
	store      *store.Store
	jobs       chan struct{}
	background sync.WaitGroup
	// defaultLibrary is the one that the settings name.
	defaultLibrary func() (string, error)

	mu        sync.Mutex
	libraries map[string]*library
	// world remembers the headers read for the last directory, which is nearly always the next.
	world    *inputs.World
	worldDir string
}

// New returns a compiler whose workers are the given program, which must call worker.ServeIfAsked.
func New(settings *config.Config, worker string) *Compiler {
	return &Compiler{
		config: settings, worker: worker,
		store:          store.Open(settings.Dir, settings.MaxSize),
		jobs:           make(chan struct{}, cmp.Or(settings.Jobs, runtime.GOMAXPROCS(0))),
		defaultLibrary: sync.OnceValues(func() (string, error) { return FindLibrary(settings.NVRTC) }),
		libraries:      map[string]*library{},
	}
}

// Close ends the workers; one that is compiling finishes first. The error says why results could not be stored.
func (c *Compiler) Close() error {
	c.mu.Lock()
	for _, l := range c.libraries {
		l.close()
	}
	c.libraries = nil
	c.mu.Unlock()
	c.background.Wait()
	return c.store.Close()
}

func (c *Compiler) ownLibrary(ctx context.Context) (*library, error) {
	path, err := c.defaultLibrary()
	if err != nil {
		return nil, err
	}
	return c.library(ctx, path, os.Environ())
}

// Prepare loads the library that the settings name in the background, for a program that is just starting.
func (c *Compiler) Prepare() {
	c.background.Go(func() {
		if l, err := c.ownLibrary(context.Background()); err == nil {
			l.workers.prepare()
		}
	})
}

// Release describes the library that the settings name, for options.Translate.
func (c *Compiler) Release(ctx context.Context) (options.Release, error) {
	l, err := c.ownLibrary(ctx)
	if err != nil {
		return options.Release{}, err
	}
	return l.release, nil
}

func (c *Compiler) watch(stage, subject string) proc.Watch {
	return proc.Watch{
		Stage: stage, Subject: subject, Advice: c.Advice, Say: c.Warn,
		Timeout: c.config.Timeout, MemoryLimit: c.config.MemoryLimit,
	}
}

// acquire takes a place in a channel of limited room, and returns what gives it back.
func acquire(ctx context.Context, places chan struct{}) (release func(), err error) {
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
