// Package worker is the process that holds the real libnvrtc, so that a crash
// or a hang of the compiler costs that process alone.
//
// It answers each message on its standard input with one on its standard
// output. What NVRTC prints goes to standard error.
package worker

import (
	"fmt"
	"os"

	"github.com/kernkiln/kernkiln/internal/rtc/message"
)

// ServeIfAsked returns at once unless this process was started as a worker.
// A worker answers requests until its standard input ends, and then exits.
// The caller must be locked to the main thread: NVRTC grows that thread's
// stack, and deep templates overflow any other.
func ServeIfAsked() {
	path := os.Getenv(message.WorkerVariable)
	if path == "" {
		return
	}
	replies, err := takeOver()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	requests := make(chan message.Fields)
	go func() {
		for {
			request, err := message.Read(os.Stdin)
			if err != nil {
				os.Exit(0) // also in mid-compile: nobody is left to want the result
			}
			requests <- request
		}
	}()
	nvrtc, loadErr := load(path)
	for {
		request := <-requests
		var reply message.Fields
		if err = loadErr; err == nil {
			reply, err = answer(nvrtc, request)
		}
		if err != nil {
			reply.Add(message.Failure, err.Error())
		}
		fmt.Fprint(os.Stderr, "\n"+message.EndOfPrinted+"\n")
		if _, err := replies.Write(reply.Encode()); err != nil {
			os.Exit(0)
		}
	}
}

func answer(nvrtc *library, request message.Fields) (message.Fields, error) {
	switch {
	case request.Find(message.Source) != nil:
		if dir := request.Text(message.Dir); dir != "" {
			if err := os.Chdir(dir); err != nil {
				return nil, err
			}
		}
		return nvrtc.compile(request)
	case request.Find(message.Device) != nil:
		return firstDevice()
	default:
		return nvrtc.describe(request.Texts(message.Probe))
	}
}
