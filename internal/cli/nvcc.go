package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/driver"
	"github.com/kernkiln/kernkiln/internal/pch"
	"github.com/kernkiln/kernkiln/internal/snapshot"
)

func init() {
	register(newNvccCommand)
	backgroundJobs[snapshot.Job] = snapshot.Serve
	backgroundJobs[pch.Job] = pch.Make
}

// newNvccCommand is there for the help. A compile is recognised before any flag is parsed.
func newNvccCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "nvcc ARGS…",
		Short: "Compile as nvcc would, in cached, parallel, private stages",
		Long: "Compile as nvcc would. Every argument is nvcc's own. Any path to nvcc works in place of the\n" +
			"name, and so does a link named nvcc that points to kernkiln.",
		Example: `  kernkiln nvcc -c -arch=sm_90 kernel.cu -o kernel.o
  kernkiln /usr/local/cuda-12.4/bin/nvcc -O2 main.cu util.cu -o app
  KERNKILN_TRIM_PATHS=1 kernkiln nvcc -c -g -lineinfo src/kernel.cu`,
		DisableFlagParsing: true,
		RunE:               func(cmd *cobra.Command, words []string) error { return runCompiler(cmd.Context(), "nvcc", words) },
	}
}

func runCompiler(ctx context.Context, name string, words []string) error {
	cfg, err := config.Load()
	if err != nil {
		return err
	}
	// A reader that has gone away must not end the call before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	status, err := driver.Compile(ctx, cfg, name, words)
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}
