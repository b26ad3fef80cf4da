package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/diff"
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
		RunE: func(cmd *cobra.Command, args []string) error {
			before, _, err := source.read(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			after, whyEmpty, err := source.read(cmd.Context(), args[1])
			if err != nil {
				return err
			}
			if len(before.Kernels)+len(after.Kernels) == 0 {
				return fmt.Errorf("neither side has a kernel to compare: %s", whyEmpty)
			}
			changes := diff.Compare(before, after)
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
