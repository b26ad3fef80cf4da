// Command kernkiln-rtc is `kernkiln rtc`, and starts itself again as the worker that holds libnvrtc.
package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/rtc/command"
	"github.com/kernkiln/kernkiln/internal/rtc/worker"
)

func init() { runtime.LockOSThread() }

func main() {
	worker.ServeIfAsked()
	runtime.UnlockOSThread()
	if len(os.Args) > 1 && os.Args[1] == "rtc" {
		if parsed, err := command.Parse(os.Args[2:]); err == nil && !parsed.Help {
			os.Exit(parsed.Run())
		}
		// The engine has the help, and says what is wrong with a command.
		fmt.Fprintln(os.Stderr, "kernkiln:", companion.Become(companion.Engine, os.Args))
	} else {
		fmt.Fprintln(os.Stderr, "kernkiln-rtc is started by kernkiln; see `kernkiln rtc --help`")
	}
	os.Exit(2)
}
