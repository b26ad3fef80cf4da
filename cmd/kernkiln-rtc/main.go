// Command kernkiln-rtc holds libnvrtc for `kernkiln rtc`, which starts it.
package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/kernkiln/kernkiln/internal/rtc/worker"
)

func init() { runtime.LockOSThread() }

func main() {
	worker.ServeIfAsked()
	fmt.Fprintln(os.Stderr, "kernkiln-rtc is started by kernkiln; see `kernkiln rtc --help`")
	os.Exit(2)
}
