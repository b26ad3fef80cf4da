// Package sched admits stages across all the calls that share a cache directory, by count
// and by memory. It keeps its state in file locks, so a killed call frees all that it held.
package sched

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Request is a stage that wants to run.
type Request struct {
	// Priority orders the stages of one call; the highest goes first.
	Priority time.Duration
	// Memory is the expected peak.
	Memory int64
	// Alone waits until nothing else runs, and keeps it so.
	Alone bool
	// Crowding, if set, says whether the stage may now be one more than the cores, while only its own call's run.
	// Three like stages on two cores then take the time of one and a half, not two.
	Crowding func() bool
	// Brief work never waits for a stage that is only expected.
	Brief bool
	// Repeatable stages can be ended and run again, so they are the first to go when memory runs out.
	Repeatable bool
}

// Scheduler is one call's view of the machine.
type Scheduler struct {
	table  *table
	tokens *tokens

	mu          sync.Mutex
	waiting     []*waiter
	expected    []*Expectation
	dispatching bool
	changed     chan struct{}
}

type waiter struct {
	Request
	granted chan *seat
}

// rank puts brief work first, since the expected stages may be waiting for it.
func (w *waiter) rank() time.Duration {
	if w.Brief {
		return w.Priority + 24*time.Hour
	}
	return w.Priority
}

// New returns a scheduler for at most jobs stages at once. With no such limit it
// follows the jobserver named in makeflags, if there is one, and else the cores.
func New(dir string, jobs int, makeflags string) *Scheduler {
	s := &Scheduler{tokens: joinJobserver(makeflags), changed: make(chan struct{}, 1)}
	s.table = newTable(dir, jobs, s.tokens != nil)
	return s
}

// Expectation is a stage that is being prepared, and may soon ask for a slot. While it stands, a
// lesser stage leaves one free. A stage on the longest path would otherwise lose its place
// whenever it paused to look in the cache.
type Expectation struct {
	priority time.Duration
	pauses   atomic.Int32
}

// Expect starts an expectation.
func (s *Scheduler) Expect(priority time.Duration) *Expectation {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expected = append(s.expected, &Expectation{priority: priority})
	return s.expected[len(s.expected)-1]
}

// Pause lifts the expectation while the stage waits or runs, or for good.
func (e *Expectation) Pause() (resume func()) {
	e.pauses.Add(1)
	return func() { e.pauses.Add(-1) }
}

// HasSpare reports whether other calls now leave this one two slots, and the cores for them.
func (s *Scheduler) HasSpare() bool {
	free, busy := s.table.survey()
	free.Close()
	return min(s.table.jobs, Jobs(0))-len(busy)+int(s.table.own.Load()) >= 2
}

// Acquire waits for a slot. It fails only when ctx is done.
func (s *Scheduler) Acquire(ctx context.Context, request Request) (*Slot, error) {
	w := &waiter{request, make(chan *seat, 1)}
	s.mu.Lock()
	s.waiting = append(s.waiting, w)
	s.wake()
	if !s.dispatching {
		s.dispatching = true
		go s.dispatch()
	}
	s.mu.Unlock()
	defer time.AfterFunc(shedAfter, shedGarbage).Stop()
	slot := &Slot{scheduler: s, repeatable: request.Repeatable && !request.Alone}
	slot.ctx, slot.end = context.WithCancel(ctx)
	select {
	case slot.seat = <-w.granted:
		return slot, nil
	case <-ctx.Done():
		s.mu.Lock()
		stillWaiting := s.remove(w)
		s.mu.Unlock()
		if !stillWaiting {
			slot.seat = <-w.granted
			slot.Release()
		}
		return nil, ctx.Err()
	}
}

func (s *Scheduler) remove(w *waiter) bool {
	at := slices.Index(s.waiting, w)
	if at >= 0 {
		s.waiting = slices.Delete(s.waiting, at, at+1)
	}
	return at >= 0
}

// dispatch admits waiters one at a time. Among calls, whichever holds the turnstile is
// next and is the only one that looks, so a large stage is never passed for ever.
// The token comes first, so that no call waits for make while it holds the turnstile.
func (s *Scheduler) dispatch() {
	for s.hasWaiters() {
		if !s.tokens.take() {
			s.pause(pollForToken)
			continue
		}
		if turn := s.table.enter(); s.grant(turn) > 0 {
			s.awaitGrant(turn)
		}
	}
}

func (s *Scheduler) awaitGrant(turn *turn) {
	turn.stopListening = listen(s.table.bell(), s.wake)
	for wait := s.grant(turn); wait > 0; wait = s.grant(turn) {
		s.pause(wait)
	}
}

func (s *Scheduler) hasWaiters() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dispatching = len(s.waiting) > 0
	return s.dispatching
}

// grant gives a slot to the best waiter of this moment, or says how long to wait before trying again.
func (s *Scheduler) grant(turn *turn) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 {
		turn.leave()
		s.tokens.give()
		return 0
	}
	best := slices.MaxFunc(s.waiting, func(a, b *waiter) int { return cmp.Compare(a.rank(), b.rank()) })
	ahead := 0
	for _, e := range s.expected {
		if e.priority > best.Priority && e.pauses.Load() == 0 && !best.Brief {
			ahead++
		}
	}
	seat, wait := s.table.admit(turn, best.Request, ahead)
	if wait == 0 {
		s.remove(best)
		best.granted <- seat
	}
	return wait
}

func (s *Scheduler) pause(limit time.Duration) {
	select {
	case <-s.changed:
	case <-time.After(limit):
	}
}

func (s *Scheduler) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Close returns any token of the jobserver that is still held. Call it before the process exits.
func (s *Scheduler) Close() { s.tokens.close() }
