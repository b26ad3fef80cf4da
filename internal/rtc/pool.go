package rtc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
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

// worker is one process that holds a libnvrtc.
type worker struct {
	pid                        int
	requests, replies, printed *os.File
	kill                       context.CancelFunc
	gone                       chan struct{}
	exit                       proc.Exit
	retire                     *time.Timer
}

func startWorker(program string, env []string) (*worker, error) {
	cmd := exec.Command(program)
	cmd.Env = env
	ctx, kill := context.WithCancel(context.Background())
	w := &worker{kill: kill, gone: make(chan struct{})}
	var stdin, stdout, stderr *os.File
	var errs [3]error
	stdin, w.requests, errs[0] = os.Pipe()
	w.replies, stdout, errs[1] = os.Pipe()
	w.printed, stderr, errs[2] = os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	started := make(chan error, 1)
	go func() {
		defer close(w.gone)
		var result proc.Result
		err := errors.Join(errs[:]...)
		if err == nil {
			result, err = proc.Run(ctx, cmd, proc.Watch{Started: func(pid int) { w.pid = pid; started <- nil }})
		}
		if w.exit = result.Exit; err != nil {
			started <- err
		}
	}()
	if err := <-started; err != nil {
		w.stop()
		return nil, fmt.Errorf("starting NVRTC's process: %w", err)
	}
	return w, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// stop does not wait: the system takes some milliseconds to unmap the library.
func (w *worker) stop() {
	closeAll(w.requests, w.replies, w.printed)
	w.kill()
}

func (w *worker) alive() bool {
	select {
	case <-w.gone:
		return false
	default:
		return true
	}
}

// exchange is one request to a worker, as the watchdog sees it: a process that ends with the reply.
type exchange struct {
	*worker
	request message.Fields
	// beforeSending runs once the worker has been started.
	beforeSending func()
	// eachLine hears what NVRTC prints, while it still compiles.
	eachLine func(string)
	reply    message.Fields
	lines    []string
}

func (e *exchange) Pid() int { return e.pid }
func (e *exchange) Kill()    { e.kill() }

func (e *exchange) Wait() (exit proc.Exit) {
	var heard sync.WaitGroup
	heard.Go(e.listen)
	_, err := e.requests.Write(e.request.Encode())
	if err == nil {
		e.reply, err = message.Read(e.replies)
	}
	if err != nil {
		// Its pipes have closed, so it is on its way out. Killing it at once would hide why.
		defer time.AfterFunc(time.Second, e.kill).Stop()
		<-e.gone
		exit = e.exit
	}
	heard.Wait()
	return exit
}

func (e *exchange) listen() {
	for in := bufio.NewReader(e.printed); ; {
		line, err := in.ReadString('\n')
		if line = strings.TrimRight(line, "\r\n"); line == message.EndOfPrinted {
			return
		}
		if line != "" {
			e.lines = append(e.lines, line)
			if e.eachLine != nil {
				e.eachLine(line)
			}
		}
		if err != nil {
			return
		}
	}
}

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
