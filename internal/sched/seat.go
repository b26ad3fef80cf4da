package sched

import (
	"fmt"
	"os"

	"github.com/gofrs/flock"
)

// seat is a file of the table, locked by a stage of this call.
type seat struct {
	table *table
	lock  *flock.Flock
	occupant
	// turn is kept by a stage that runs alone.
	turn *turn
}

// occupant is what a seat's file says of its stage.
type occupant struct {
	expected int64
	pid      int
	// namespace tells whether the process id means the same to the reader.
	namespace string
	// since orders the stages by their start. It is zero in a seat that is being taken or left.
	since int64
}

func readOccupant(path string) occupant {
	var o occupant
	text, _ := os.ReadFile(path)
	_, _ = fmt.Sscan(string(text), &o.expected, &o.pid, &o.namespace, &o.since) // what is missing stays zero
	return o
}

func (s *seat) publish(o occupant) {
	// Overwritten in place: ext4 flushes a file that is truncated and written again.
	if file, err := os.OpenFile(s.lock.Path(), os.O_WRONLY, 0); err == nil {
		fmt.Fprintf(file, "%-96s", fmt.Sprintf("%d %d %s %d", o.expected, o.pid, o.namespace, o.since))
		file.Close()
	}
}

func (s *seat) free() {
	s.publish(occupant{}) // a call that tries the lock holds it for a moment, and must not pass for this stage
	s.lock.Close()
	s.table.own.Add(-1)
	if s.turn != nil {
		s.turn.leave()
	}
	ring(s.table.bell())
}
