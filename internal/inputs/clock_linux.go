package inputs

import (
	"time"

	"golang.org/x/sys/unix"
)

// Now reads the clock that dates files, which lags the usual one by up to a tick.
func Now() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // on failure, zero trusts no file
	return time.Unix(now.Unix())
}
