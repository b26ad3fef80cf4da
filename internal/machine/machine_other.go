//go:build !linux

package machine

// ReadMemory knows no limit here.
func ReadMemory() Memory { return unlimited }

// OutOfMemoryKills is not counted here.
func OutOfMemoryKills() int64 { return 0 }

// OwnsProc is false: there is no /proc.
func OwnsProc() bool { return false }
