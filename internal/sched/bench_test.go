package sched

import (
	"os"
	"testing"
)

// BenchmarkSlot is what the scheduler adds to a stage when nothing has to wait.
func BenchmarkSlot(b *testing.B) {
	s := New(b.TempDir(), 4, "")
	running, _ := s.Acquire(b.Context(), Request{Memory: 1 << 20})
	defer running.Release()
	for b.Loop() {
		slot, _ := s.Acquire(b.Context(), Request{Memory: 1 << 20, Repeatable: true})
		slot.Started(os.Getpid())
		slot.Release()
	}
}
