package rtc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/rtc/message"
)

// Stopped is the error of a compile that crashed, or that the watchdog ended.
type Stopped struct {
	// Status is what a command ends with: 124 at the time limit, or 128 plus a signal.
	Status int
	Reason string
}

func (s *Stopped) Error() string { return s.Reason }

// pool holds the idle workers of one library. A warm one starts a compile some 30 ms sooner.
type pool struct {
	program string
	env     []string

	mu           sync.Mutex
	idle         []*worker
	used, closed bool
	// resident keeps idle workers for good, for the precompiled headers that live in them.
	resident bool
}

const idleFor = time.Minute

func (p *pool) take() (*worker, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used = true
	for len(p.idle) > 0 {
		w := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if w.retire.Stop(); w.alive() {
			return w, nil
		}
		w.stop()
	}
	return startWorker(p.program, p.env)
}

// prepare starts a worker ahead of need, if none has been started.
func (p *pool) prepare() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used || p.closed {
		return
	}
	if w, err := startWorker(p.program, p.env); err == nil {
		p.keep(w)
	}
}

func (p *pool) give(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keep(w)
}

func (p *pool) keep(w *worker) {
	if p.closed {
		w.stop()
		return
	}
	p.idle = append(p.idle, w)
	w.retire = time.AfterFunc(idleFor, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(p.idle, w); i >= 0 && !p.resident {
			p.idle = slices.Delete(p.idle, i, i+1)
			w.stop()
		}
	})
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.idle {
		w.retire.Stop()
		w.stop()
	}
	p.idle, p.closed = nil, true
}

// ask runs one exchange under the watchdog.
func (p *pool) ask(ctx context.Context, e *exchange, watch proc.Watch) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if e.worker, err = p.take(); err != nil {
		return err
	}
	if e.beforeSending != nil {
		e.beforeSending()
	}
	result, err := supervise(ctx, watch, func(watch proc.Watch) (proc.Result, error) { return proc.Supervise(ctx, e, watch), nil })
	if err == nil && e.reply == nil {
		last := strings.Join(e.lines[max(len(e.lines)-1, 0):], "")
		err = &Stopped{max(result.Status, 1), fmt.Sprintf("%s: nvrtc exited with status %d, after printing %q", watch.Subject, result.Status, last)}
	}
	if err != nil {
		e.stop()
		return err
	}
	p.give(e.worker)
	if failure := e.reply.Text(message.Failure); failure != "" {
		return errors.New(failure)
	}
	return nil
}

// supervise turns the watchdog's last line into an error when it ends the process or sees it die.
func supervise(ctx context.Context, watch proc.Watch, run func(proc.Watch) (proc.Result, error)) (proc.Result, error) {
	var last string
	warn := watch.Say
	watch.Say = func(line string) {
		if last = line; warn != nil && strings.Contains(line, "still running") {
			warn(line)
		}
	}
	result, err := run(watch)
	switch {
	case err != nil:
	case ctx.Err() != nil:
		err = ctx.Err()
	case result.Ended != 0 || result.Signal != 0:
		err = &Stopped{result.Status, strings.TrimPrefix(last, "kernkiln: ")}
	}
	return result, err
}
