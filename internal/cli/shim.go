package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/shim"
)

func init() { register(newShimCommand) }

func newShimCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "shim [--nvcc PATH] DIR",
		Short: "Make a toolkit directory whose nvcc is kernkiln",
		Long: "Fill DIR with links to a real toolkit, except for bin/nvcc, which is kernkiln, and print DIR's absolute path.\n" +
			"It is for builds that take no launcher: give it as CUDA_HOME, or put DIR/bin first on PATH.\n" +
			"The shim keeps to the toolkit that it was made for. Run the command again to renew it.",
		Example: `  CUDA_HOME=$(kernkiln shim ~/cuda-shim) pip install --no-build-isolation .
  PATH=$(kernkiln shim ~/cuda-shim)/bin:$PATH cargo build
  kernkiln shim --nvcc /usr/local/cuda-12.4/bin/nvcc ~/cuda-12.4-shim`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one directory for the shim: kernkiln shim DIR")
			}
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			nvcc, err := call.Locate(name)
			if err != nil {
				return err
			}
			front, err := companion.Path(companion.Front)
			if err != nil {
				return err
			}
			cfg, err := config.Load()
			if err != nil {
				return err
			}
			if err := shim.Make(dir, nvcc, front, cfg.Dir); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), dir)
			return err
		},
	}
	cmd.Flags().StringVar(&name, "nvcc", "nvcc", "the real compiler's `path`, or a name to find on PATH or under CUDA_HOME")
	return cmd
}
