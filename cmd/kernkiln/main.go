// Command kernkiln is a driver for NVIDIA's CUDA compilers. This program answers
// cache hits, and hands everything else to kernkiln-engine.
package main

import (
	"fmt"
	"os"

	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/relay"
)

func main() {
	compiler, err := call.Forward(os.Args)
	if err != nil {
		fail(err)
	}
	if len(os.Args) > 1 && os.Args[1] == "rtc" {
		_ = companion.Become("kernkiln-rtc", os.Args) // it starts sooner; if it is missing, the engine says so
	}
	handOver := companion.Become
	if name, words, compiles := call.Invocation(os.Args); compiles {
		call.AdoptShimCache(name)
		c := newCall(compiler, words)
		if c != nil && answer(c) {
			return
		}
		if c != nil && !c.Command.ReadsStdin() {
			handOver = companion.Supervise
		}
	}
	fail(handOver(companion.Engine, os.Args))
}

func fail(err error) {
	fmt.Fprintln(os.Stderr, "kernkiln:", err)
	os.Exit(2)
}

// newCall leaves any error for the engine to meet again, and to explain.
func newCall(compiler string, words []string) *call.Call {
	cfg, err := config.Load()
	if err != nil || compiler == "" {
		return nil
	}
	c, _ := call.New(cfg, compiler, words)
	return c
}

func answer(c *call.Call) bool {
	if c.Config.Audit {
		return false
	}
	record, hit := c.Answer(os.Stdout, os.Stderr)
	if !hit {
		record, hit = relay.Answer(c, os.Stdout, os.Stderr)
	}
	if hit {
		_ = c.Finish(record) // a cache that can only be read still hits
	}
	return hit
}
