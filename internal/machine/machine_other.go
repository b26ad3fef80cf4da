//go:build !linux

package machine

// ReadMemory knows no limit here.
func ReadMemory() Memory { return unlimited }

// OutOfMemoryKills is not counted here.
func OutOfMemoryKills() int64 { return 0 }

// OfferToKiller does nothing here.
func OfferToKiller(int) {}

// OwnsProc is false: there is no /proc.
func OwnsProc() bool { return false }
