//go:build amd64 || arm64

package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/kernkiln/kernkiln/internal/background"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/machine"
	"github.com/kernkiln/kernkiln/internal/pptext"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

const (
	// A longer prefix gets a snapshot of its own only if it adds twice this many bytes, since
	// the front end may be stopped that many short of it.
	worthwhileGain = 64 << 10
	maxSnapshots   = 64
	// bytesPerInputByte is a front end's memory for its text, as measured on the C++ library and Thrust.
	bytesPerInputByte = 60
)

type resident struct {
	settings Settings

	mu        sync.Mutex
	snapshots []*entry // least recently used first
	// refused has the prefixes that could not be held, so that none is tried twice.
	refused map[[2]digest.Digest]bool
}

// entry is a snapshot and the thread that traces it.
type entry struct {
	family digest.Digest
	prefix pptext.Prefix
	size   int64
	ready  chan struct{} // closed once held is set, or never will be
	held   *held
	work   chan func()
	gone   context.Context
	drop   context.CancelFunc
}

// Serve is the resident process. When it leaves, the kernel ends the snapshots.
func Serve(args []string) error {
	background.Detach(background.ServiceFiles)
	r := &resident{refused: map[[2]digest.Digest]bool{}}
	if len(args) != 2 || json.Unmarshal([]byte(args[1]), &r.settings) != nil {
		return errors.New("the resident process is started by a compile")
	}
	if r.settings.Memory == 0 {
		r.settings.Memory = machine.ReadMemory().Total / 4
	}
	background.Serve(args[0], r.settings.Idle, r.serve, func() { r.shrink(0) })
	return nil
}

func (r *resident) serve(connection *os.File) {
	var request Request
	if json.NewDecoder(connection).Decode(&request) != nil {
		return
	}
	// The client ends its side to cancel, as it also does by dying.
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, connection)
		cancel()
	}()
	encoder := json.NewEncoder(connection)
	send := func(message reply) { _ = encoder.Encode(message) }
	send(reply{})
	last, err := r.run(ctx, &request, send)
	if err != nil {
		last = reply{Declined: err.Error()}
	}
	send(last)
}

func (r *resident) run(ctx context.Context, request *Request, send func(reply)) (reply, error) {
	e, made := r.choose(request)
	if e == nil {
		return reply{}, errors.New("no snapshot suits")
	}
	if made {
		go r.trace(ctx, e, request, send)
	}
	select {
	case <-e.ready:
	case <-ctx.Done():
		if made {
			<-e.ready // it has been killed, and must be gone before its files are
		}
		return reply{}, ctx.Err()
	}
	if e.held == nil || !e.held.suits(request) {
		return reply{}, errors.New("the front end could not be held")
	}
	var pid int
	spawned := make(chan error, 1)
	select {
	case e.work <- func() {
		var err error
		pid, err = e.held.spawn(request)
		spawned <- err
	}:
	case <-e.gone.Done():
		return reply{}, errors.New("the snapshot was dropped")
	}
	if err := <-spawned; err != nil {
		r.remove(e, false)
		return reply{}, err
	}
	send(reply{Pid: pid})
	exit := await(ctx, pid)
	return reply{Exit: &exit, Reused: !made}, nil
}

// killWhenDone uses a handle, because by then the number could be another process's.
func killWhenDone(ctx context.Context, pid int) (release func()) {
	process, _ := os.FindProcess(pid) // never fails on Linux
	stop := context.AfterFunc(ctx, func() { _ = process.Kill() })
	return func() {
		if stop() {
			_ = process.Release()
		}
	}
}

func await(ctx context.Context, pid int) proc.Exit {
	defer killWhenDone(ctx, pid)()
	var status syscall.WaitStatus
	var usage syscall.Rusage
	for {
		if _, err := syscall.Wait4(pid, &status, 0, &usage); err == nil {
			return proc.ExitOf(status, &usage)
		} else if !errors.Is(err, syscall.EINTR) {
			return proc.Exit{Status: 1, Signal: syscall.SIGKILL}
		}
	}
}

// choose returns the snapshot of the longest prefix, or a new entry if the recurring prefix is much longer.
func (r *resident) choose(request *Request) (best *entry, made bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	reached, served := 0, 0
	for _, e := range r.snapshots {
		if e.family != request.Family || !slices.Contains(request.Prefixes, e.prefix) || e.held != nil && !e.held.suits(request) {
			continue
		}
		length := e.prefix.Length
		if served = max(served, length); e.held != nil {
			length = e.held.reached
		}
		if length > reached {
			best, reached = e, length
		}
	}
	if !request.Shared {
		served = reached // one of its own can go on past the module id
	}
	at := slices.IndexFunc(request.Prefixes, func(p pptext.Prefix) bool { return p.Length == request.Recurring })
	size := int64(request.Recurring) * bytesPerInputByte
	// Making one forgoes the best so far. In a build, that waits until doing without has cost as much.
	gain := request.Recurring - served
	pays := gain >= 2*worthwhileGain && (!request.Shared || request.Before*gain >= served)
	if at >= 0 && pays && size < r.settings.Memory && !r.refused[[2]digest.Digest{request.Family, request.Prefixes[at].Digest}] {
		best, made = &entry{family: request.Family, prefix: request.Prefixes[at], size: size, ready: make(chan struct{}), work: make(chan func())}, true
		best.gone, best.drop = context.WithCancel(context.Background())
	}
	if best != nil {
		r.snapshots = append(slices.DeleteFunc(r.snapshots, func(e *entry) bool { return e == best }), best)
	}
	return best, made
}

// trace makes a snapshot and then serves it, on one thread. The thread is unlocked
// rather than ended, because its end would take the running copies with it.
func (r *resident) trace(ctx context.Context, e *entry, request *Request, send func(reply)) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	h, err := r.hold(ctx, e, request, send)
	if err != nil {
		r.remove(e, ctx.Err() == nil)
		close(e.ready)
		return
	}
	defer h.kill()
	r.mu.Lock()
	e.held, e.size = h, machine.Resident(machine.Tree(h.pid))
	r.mu.Unlock()
	close(e.ready)
	for {
		select {
		case work := <-e.work:
			work()
			r.shrink(0)
		case <-e.gone.Done():
			return
		}
	}
}

func (r *resident) hold(ctx context.Context, e *entry, request *Request, send func(reply)) (*held, error) {
	r.shrink(e.size)
	work, err := workdir.New(r.settings.CacheDir)
	if err != nil {
		return nil, err
	}
	defer work.Remove()
	dir, err := os.MkdirTemp(work.Path, "")
	if err != nil {
		return nil, err
	}
	release := func() {}
	defer func() { release() }()
	return hold(request, e.prefix.Length, dir, func(pid int) {
		release = killWhenDone(ctx, pid)
		send(reply{Pid: pid})
	})
}

func (r *resident) remove(e *entry, refuse bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.snapshots = slices.DeleteFunc(r.snapshots, func(other *entry) bool { return other == e })
	if e.drop(); refuse {
		r.refused[[2]digest.Digest{e.family, e.prefix.Digest}] = true
	}
}

// shrink drops the least recently used snapshots while they pass the limit, or while the
// machine is short of memory: an idle snapshot must never hold back a stage.
func (r *resident) shrink(needed int64) {
	memory := machine.ReadMemory()
	shortfall := memory.Total/5 + needed - memory.Available
	r.mu.Lock()
	defer r.mu.Unlock()
	var total int64
	for _, e := range r.snapshots {
		total += e.size
	}
	count := len(r.snapshots)
	r.snapshots = slices.DeleteFunc(r.snapshots, func(e *entry) bool {
		if e.held == nil || total <= r.settings.Memory && shortfall <= 0 && count <= maxSnapshots {
			return false
		}
		total, shortfall, count = total-e.size, shortfall-e.size, count-1
		e.drop()
		return true
	})
}
