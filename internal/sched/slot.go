package sched

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kernkiln/kernkiln/internal/machine"
)

// Slot is leave to run one stage.
type Slot struct {
	scheduler  *Scheduler
	seat       *seat
	repeatable bool

	ctx      context.Context
	end      context.CancelFunc
	guarding sync.Once
	pid      atomic.Int64
	held     atomic.Int64
}

// Context is for the stage's process. It is done when that of Acquire is, or when the stage must give way.
func (s *Slot) Context() context.Context { return s.ctx }

// GaveWay returns the memory to ask for next time if the stage was ended to free memory, and else zero.
func (s *Slot) GaveWay() int64 {
	if held := s.held.Load(); held > 0 {
		return max(s.seat.expected, 2*held)
	}
	return 0
}

// Started names the stage's process, so that memory it already holds is not counted twice.
func (s *Slot) Started(pid int) {
	o := s.seat.occupant
	o.pid = pid
	s.seat.publish(o)
	if s.pid.Store(int64(pid)); s.repeatable {
		machine.OfferToKiller(pid)
		s.guarding.Do(func() { go s.guard() })
	}
}

// guard acts before the kernel does, whose kill comes after long thrashing, and may take the whole cgroup.
func (s *Slot) guard() {
	for wait := pollForMemory; ; {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(wait):
		}
		memory := machine.ReadMemory()
		if wait = nextLook(memory); s.seat.mustGiveWay(memory) {
			s.held.Store(max(1, machine.Resident(machine.Tree(int(s.pid.Load())))))
			s.end()
		}
	}
}

// Release gives the slot back.
func (s *Slot) Release() {
	s.end()
	s.seat.free()
	s.scheduler.tokens.give()
	s.scheduler.wake()
}
