package sched

import (
	"runtime/debug"
	"time"

	"github.com/kernkiln/kernkiln/internal/machine"
)

// reservePerStage is what a stage can take between two looks at the memory, and while another gives way.
const reservePerStage = 128 << 20

// reserve is the memory that is kept free while several stages run.
func reserve(memory machine.Memory, stages int) int64 {
	return min(memory.Total/10, int64(stages)*reservePerStage)
}

// fits reports whether there is memory for one more stage, beside what the running ones have yet to take.
func (t *table) fits(needed int64, busy []string) bool {
	memory := machine.ReadMemory()
	spare := memory.Available - reserve(memory, len(busy)+1) - needed
	var visible []occupant
	for _, path := range busy {
		o := readOccupant(path)
		if spare -= o.expected; o.pid > 0 && o.namespace == t.namespace {
			visible = append(visible, o)
		}
	}
	for _, o := range visible {
		if spare < 0 {
			spare += min(o.expected, machine.Resident(machine.Tree(o.pid)))
		}
	}
	return spare >= 0
}

// mustGiveWay is true for the youngest stage once the reserve is touched, and for older ones
// as it runs out. It never is for the oldest, so some work always ends.
func (s *seat) mustGiveWay(memory machine.Memory) bool {
	if memory.Available >= memory.Total/10 {
		return false
	}
	free, busy := s.table.survey()
	free.Close()
	older := int64(0)
	for _, path := range busy {
		if o := readOccupant(path); o.since != 0 && o.since < s.since {
			older++
		}
	}
	return older > 0 && memory.Available < reserve(memory, len(busy))*older/int64(max(1, len(busy)-1))
}

const (
	// fastestGrowth is in bytes a millisecond, for all the stages of a large machine.
	fastestGrowth = 16 << 20
	// While it waits, a call holds the garbage of its earlier stages; and make -j starts many calls.
	shedAfter = 500 * time.Millisecond
)

// nextLook comes before the memory can have run out.
func nextLook(memory machine.Memory) time.Duration {
	return max(pollForMemory, time.Duration(min(memory.Available/2/fastestGrowth, 1000))*time.Millisecond)
}

func shedGarbage() {
	if memory := machine.ReadMemory(); memory.Available < memory.Total/2 {
		debug.FreeOSMemory()
	}
}
