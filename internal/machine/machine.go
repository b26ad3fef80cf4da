// Package machine reads what the kernel says of memory and processes.
package machine

// Memory is what this process may use, within the machine and every cgroup above it.
type Memory struct{ Total, Available int64 }

var unlimited = Memory{1 << 60, 1 << 60}

// Process is one member of a process tree.
type Process struct {
	Pid      int
	Name     string
	Resident int64
	// Peak is the most that it has held, where that is known.
	Peak int64
}

// Resident is the memory that a tree holds.
func Resident(tree []Process) int64 {
	var total int64
	for _, process := range tree {
		total += process.Resident
	}
	return total
}
