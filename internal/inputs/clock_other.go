//go:build !linux

package inputs

import "time"

// Now is no later than the date that a file changed at this moment would get.
func Now() time.Time { return time.Now().Add(-20 * time.Millisecond) }
