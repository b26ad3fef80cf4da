package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/triage"
)

func init() { register(newTriageCommand) }

func newTriageCommand() *cobra.Command {
	var options triage.Options
	cmd := &cobra.Command{
		Use:   "triage [--out DIR] [--budget TIME] -- nvcc ARGS…",
		Short: "Find why a compile hangs, crashes or fails, and reduce it to a bug report",
		Long: "Reproduce a failing compile, name its symptom and stage, and find the flags and the path that it needs.\n" +
			"Then reduce the source, look for a workaround, and write triage.json, reduced.cu, reproduce.sh and REPORT.md.\n" +
			"A stage hangs if it passes KERNKILN_TIMEOUT, by default " + triage.DefaultTimeout.String() + ". Ctrl-C keeps the best result so far.\n" +
			"The exit status is 1 for a command that succeeds.",
		Example: `  kernkiln triage -- nvcc -c -G -arch=sm_90 kernel.cu
  KERNKILN_TIMEOUT=20s kernkiln triage --out bug --budget 5m -- nvcc -c kernel.cu
  kernkiln triage -- nvc++ -cuda -c solver.cpp
  kernkiln triage -- rtc kernel.cu -arch=sm_90`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return errors.New("name the failing command: kernkiln triage -- nvcc ARGS…")
			} else if options.Budget <= 0 {
				return errors.New("--budget must be a time above 0, such as 5m")
			}
			if options.Settings, err = config.Load(); err != nil {
				return err
			}
			options.Command, options.Progress = args, func(line string) { cmd.PrintErrln("kernkiln:", line) }
			result, err := triage.Run(cmd.Context(), options)
			if result != nil {
				fmt.Fprint(cmd.OutOrStdout(), result.Summary)
			}
			const interrupted = 130
			if errors.Is(err, triage.ErrSucceeds) {
				cmd.PrintErrln("kernkiln:", err)
				return exitStatus(1)
			} else if cmd.Context().Err() != nil && (err == nil || result == nil) {
				return exitStatus(interrupted)
			}
			return err
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&options.Out, "out", "", "write to this `directory`; by default a new one named triage-SOURCE")
	cmd.Flags().DurationVar(&options.Budget, "budget", triage.DefaultBudget, "stop after this `time`, and keep the best result")
	return cmd
}
