package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/trace"
)

func init() { register(newWhyCommand) }

func newWhyCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "why [OUTPUT]",
		Short:   "Say which stages the last compile ran, and what made each run",
		Long:    "Say which stages the last compile of OUTPUT ran, and which file, flag or tool made each run.\nOUTPUT may also be a source. Without it, the last compile of all is shown.",
		Example: "  kernkiln why\n  kernkiln why build/kernel.o",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := config.Load()
			if err != nil {
				return err
			}
			record, err := trace.LastCompile(journal.Open(cfg.Dir), strings.Join(args, ""))
			if err != nil {
				return err
			} else if asJSON {
				return writeJSON(cmd.OutOrStdout(), record)
			}
			return trace.WriteWhy(cmd.OutOrStdout(), record)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the call's whole record as JSON")
	return cmd
}
