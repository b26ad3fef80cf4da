package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/journal"
)

func init() { register(newStatsCommand) }

func newStatsCommand() *cobra.Command {
	var asJSON, zero bool
	cmd := &cobra.Command{
		Use:     "stats",
		Short:   "Count calls, hits, fallbacks and stages",
		Example: "  kernkiln stats --zero && make && kernkiln stats\n  kernkiln stats --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load()
			if err != nil {
				return err
			}
			records := journal.Open(cfg.Dir)
			if asJSON {
				err = writeJSON(cmd.OutOrStdout(), records.Stats())
			} else if !zero {
				err = writeStats(cmd.OutOrStdout(), records.Stats())
			}
			if err == nil && zero {
				return records.Zero()
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&zero, "zero", false, "start counting again; with --json, print the counts first")
	return cmd
}

func writeJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func newColumns(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

func writeStats(out io.Writer, stats *journal.Stats) error {
	table := newColumns(out)
	fmt.Fprintf(table, "calls\t%d\nhits\t%d\nfailures\t%d\n", stats.Calls, stats.Hits, stats.Failures)
	fmt.Fprintf(table, "stage time saved\t%s\n", stats.Saved.Round(100*time.Millisecond))
	for _, reason := range slices.Sorted(maps.Keys(stats.Fallbacks)) {
		fmt.Fprintf(table, "fallback: %s\t%d\n", reason, stats.Fallbacks[reason])
	}
	fmt.Fprint(table, "\nstage\tran\tcached\tremote\n")
	for _, kind := range stats.Kinds() {
		counts := stats.Stages[kind]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", kind, counts.Ran, counts.Cached, counts.Remote)
	}
	return table.Flush()
}
