package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/budget"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/report"
)

func init() { register(newCheckCommand) }

func newCheckCommand() *cobra.Command {
	var source kernelSource
	var budgetFile string
	// These flags are the keys of one more budget.
	budgetFlags := []string{"baseline", "hold", "tolerance"}
	cmd := &cobra.Command{
		Use:   "check [flags] FILE|DIR… | -- nvcc …",
		Short: "Fail if a kernel is over its budget",
		Long: "Hold kernels to the budgets in kernkiln.toml and on the command line. Exit 1, naming each kernel\n" +
			"that is over, or 2 if nothing could be checked. In kernkiln.toml:\n\n" +
			"  [[budget]]\n  max_spills = 0\n\n" +
			"  [[budget]]\n  kernel = \"gemm\"\n  arch = \"sm_90\"\n  max_registers = 128\n  min_occupancy = 25",
		Example: `  kernkiln check build
  kernkiln check kernel.o --max-registers 64 --max-spills 0
  kernkiln check build --baseline baseline.json --hold spills
  kernkiln check --max-spills 0 -- nvcc -c -arch=sm_90 kernel.cu`,
		RunE: func(cmd *cobra.Command, args []string) error {
			budgets, err := gatherBudgets(cmd, budgetFile, budgetFlags)
			if err != nil {
				return err
			}
			build, whyEmpty, err := source.readArgs(cmd, args)
			if err != nil {
				return err
			}
			if len(build.Kernels) == 0 {
				return fmt.Errorf("no kernels to check: %s", whyEmpty)
			}
			build.SortBy(nil)
			source.ptxasLogs = nil // they describe the build, not its baseline
			outcome, err := budget.CheckAll(budgets, build, func(path string) (*report.Report, error) {
				baseline, _, err := source.read(cmd, path)
				return baseline, err
			})
			if err != nil {
				return err
			}
			if err := outcome.Write(cmd.OutOrStdout()); err != nil || len(outcome.Over) == 0 {
				return err
			}
			return exitStatus(1)
		},
	}
	source.addFlags(cmd)
	source.addLogFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&budgetFile, "budgets", "", "read the budgets from this `file`, not from the nearest kernkiln.toml")
	flags.String("baseline", "", "a saved report or a binary, as a `file`, that kernels may not be worse than")
	flags.String("hold", "", "the `figures` that the baseline holds (default registers,spills,stack,smem)")
	flags.String("tolerance", "", "the `percent` by which a figure may be worse than in the baseline")
	for _, metric := range report.Metrics {
		name := strings.ReplaceAll(budget.LimitKey(metric), "_", "-")
		flags.String(name, "", "limit the "+metric.Noun+" of each kernel to `N`"+metric.Unit)
		budgetFlags = append(budgetFlags, name)
	}
	return cmd
}

func gatherBudgets(cmd *cobra.Command, file string, budgetFlags []string) (budgets []*budget.Budget, err error) {
	if file == "" {
		settings, err := config.Load()
		if err != nil {
			return nil, err
		}
		file = settings.ProjectFile
	}
	if file != "" {
		if budgets, err = budget.Load(file); err != nil {
			return nil, err
		}
	}
	keys := map[string]any{}
	for _, name := range budgetFlags {
		if flag := cmd.Flag(name); flag.Changed {
			keys[name] = flag.Value.String()
		}
	}
	if len(keys) > 0 {
		flagged, err := budget.New("command line", keys)
		if err != nil {
			return nil, err
		}
		budgets = append(budgets, flagged)
	}
	if len(budgets) == 0 {
		return nil, errors.New("there is no budget: add [[budget]] to kernkiln.toml, or give --baseline or a limit such as --max-registers")
	}
	return budgets, nil
}
