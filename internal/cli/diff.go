package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/diff"
	"github.com/kernkiln/kernkiln/internal/report"
)

func init() { register(newDiffCommand) }

func newDiffCommand() *cobra.Command {
	var (
		source                   kernelSource
		markdown, json, exitCode bool
	)
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show how the kernels' resources differ between two builds",
		Long: "Show how the kernels' resources differ between two builds, the worst change first.\n" +
			"Each side is a binary, a directory of them, or a report saved with `report --json`.",
		Example: `  kernkiln diff old/libfoo.so new/libfoo.so
  kernkiln diff baseline.json build --markdown > comment.md`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var sides [2]*report.Report
			var whyEmpty [2]string
			for i, path := range args {
				if sides[i], whyEmpty[i], err = source.read(cmd, path); err != nil {
					return err
				}
			}
			if len(sides[0].Kernels)+len(sides[1].Kernels) == 0 {
				return fmt.Errorf("neither side has a kernel to compare: %s", whyEmpty[1])
			}
			for i, side := range sides {
				if len(side.Kernels) == 0 {
					cmd.PrintErrf("kernkiln: note: %s has no kernels: %s\n", args[i], whyEmpty[i])
				}
			}
			changes := diff.Compare(sides[0], sides[1])
			write := changes.WriteText
			if markdown {
				write = changes.WriteMarkdown
			} else if json {
				write = changes.WriteJSON
			}
			if err := write(cmd.OutOrStdout()); err != nil || !exitCode || len(changes.Changes) == 0 {
				return err
			}
			return exitStatus(1)
		},
	}
	source.addFlags(cmd)
	cmd.Flags().BoolVar(&markdown, "markdown", false, "write a comment for a pull request")
	cmd.Flags().BoolVar(&json, "json", false, "write JSON")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit 1 if anything differs")
	cmd.MarkFlagsMutuallyExclusive("markdown", "json")
	return cmd
}
