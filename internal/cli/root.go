// Package cli is the command line of everything but a compile. Each file
// defines one command and registers it.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/background"
	"github.com/kernkiln/kernkiln/internal/call"
)

var commands []func() *cobra.Command

func register(constructors ...func() *cobra.Command) { commands = append(commands, constructors...) }

// backgroundJobs are what a compile starts this program for.
var backgroundJobs = map[string]func(args []string) error{}

// exitStatus ends a command that has already said what there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// errorStatus is the exit status of a command that could not do its job.
const errorStatus = 2

const (
	timeToStop        = 10 * time.Second
	interruptedStatus = 130
)

// version is set by release builds; others take it from the module.
var version string

// Version names this build.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// NewRoot returns the tree of commands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "kernkiln",
		Short: "A fast, hermetic, reproducible driver for NVIDIA's CUDA compilers",
		Long: "kernkiln is a fast, hermetic, reproducible driver for NVIDIA's CUDA compilers.\n" +
			"Put it before nvcc to compile; the commands below show what it did.",
		Example: `  kernkiln nvcc -c -arch=sm_90 kernel.cu -o kernel.o
  cmake -B build -DCMAKE_CUDA_COMPILER_LAUNCHER=kernkiln
  kernkiln why kernel.o
  kernkiln report kernel.o`,
		Version:       Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	for _, constructor := range commands {
		root.AddCommand(constructor())
	}
	return root
}

// Main runs a process's arguments and returns its exit status. SIGINT and SIGTERM cancel the command's context.
func Main(args []string) int {
	err := run(args)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "kernkiln:", err)
		return errorStatus
	}
	return 0
}

func run(args []string) error {
	if len(args) > 1 {
		if job, ok := strings.CutPrefix(args[1], background.Prefix); ok && backgroundJobs[job] != nil {
			return backgroundJobs[job](args[2:])
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if name, words, compiles := call.Invocation(args); compiles {
		return runCompiler(ctx, name, words)
	}
	// A command gets a moment to save its work. A second signal ends it at once.
	defer context.AfterFunc(ctx, func() {
		stop()
		time.AfterFunc(timeToStop, func() { os.Exit(interruptedStatus) })
	})()
	root := NewRoot()
	root.SetArgs(args[1:])
	return root.ExecuteContext(ctx)
}
