package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/report"
	"github.com/kernkiln/kernkiln/internal/report/page"
	"github.com/kernkiln/kernkiln/internal/trace"
)

func init() { register(newTraceCommand) }

const (
	defaultTraceRows = 10
	defaultBuildGap  = 2 * time.Minute
)

type traceOptions struct {
	trace.Selection
	since          time.Duration
	top            int
	json           bool
	perfetto, html string
}

func newTraceCommand() *cobra.Command {
	var o traceOptions
	cmd := &cobra.Command{
		Use:   "trace [DIR]",
		Short: "Show where the last build's time and memory went",
		Long: "Show the slowest files and stages of the last build, its critical path, its peak memory, the time\n" +
			"that the cache saved and the headers that cost most. Every compile through kernkiln is recorded,\n" +
			"so there is nothing to turn on. With DIR, only the compiles in that directory count.",
		Example: `  kernkiln trace
  kernkiln trace ~/src/project --since 1h --top 25
  kernkiln trace --perfetto trace.json
  kernkiln trace --html trace.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.DurationVar(&o.since, "since", 0, "take every compile of this last `duration`, such as 30m, as one build")
	flags.BoolVar(&o.All, "all", false, "take every recorded compile as one build")
	flags.DurationVar(&o.Gap, "gap", defaultBuildGap, "a pause of this `duration` separates two builds")
	flags.IntVar(&o.top, "top", defaultTraceRows, "show `N` rows of each table")
	flags.BoolVar(&o.json, "json", false, "write JSON")
	flags.StringVar(&o.perfetto, "perfetto", "", "write a trace for Perfetto to this `file`.json, or with - to the standard output")
	flags.StringVar(&o.html, "html", "", "write a self-contained page to this `file`.html, or with - to the standard output")
	cmd.MarkFlagsMutuallyExclusive("since", "all", "gap")
	cmd.MarkFlagsMutuallyExclusive("json", "perfetto", "html")
	return cmd
}

func (o *traceOptions) run(cmd *cobra.Command, args []string) (err error) {
	switch {
	case o.top < 1:
		return errors.New("--top wants a count above 0")
	case o.Gap <= 0 || cmd.Flags().Changed("since") && o.since <= 0:
		return errors.New("--since and --gap want a duration above 0, such as 30m")
	case o.since > 0:
		o.Since = time.Now().Add(-o.since)
	}
	if err := cmp.Or(checkFileName("--perfetto", o.perfetto, ".json"), checkFileName("--html", o.html, ".html", ".htm")); err != nil {
		return err
	}
	if len(args) == 1 {
		if o.Dir, err = filepath.Abs(args[0]); err != nil {
			return err
		}
	}
	build, err := readBuild(cmd, o.Selection)
	if err != nil {
		return err
	}
	switch {
	case o.perfetto != "":
		return writeFile(cmd, o.perfetto, build.WritePerfetto)
	case o.html != "":
		return writeFile(cmd, o.html, func(w io.Writer) error {
			section, err := build.Section(build.Summarize(o.top))
			if err != nil {
				return err
			}
			return page.Write(w, "The build of "+build.Start.Local().Format(time.DateTime), &report.Report{}, section)
		})
	case o.json:
		return writeVersioned(cmd.OutOrStdout(), "build", build.Summarize(o.top))
	}
	return build.Summarize(o.top).WriteText(cmd.OutOrStdout(), report.TerminalWidth())
}

func readBuild(cmd *cobra.Command, selection trace.Selection) (*trace.Build, error) {
	cfg, err := config.Load()
	if err != nil {
		return nil, err
	}
	records := journal.Open(cfg.Dir)
	calls, reachedOldest := selection.Select(selection.Records(records))
	if reachedOldest && len(calls) > 0 && records.HasDropped() {
		cmd.PrintErrln("kernkiln: this goes back to the oldest record that is kept, so earlier calls may be missing")
	}
	if len(calls) == 0 {
		which := ""
		if selection.Dir != "" {
			which += " in " + selection.Dir
		}
		if !selection.Since.IsZero() {
			which += " since " + selection.Since.Format(time.DateTime)
		}
		return nil, fmt.Errorf("the cache at %s has no record of a compile%s; trace shows builds that ran through `kernkiln nvcc`", cfg.Dir, which)
	}
	here, err := os.Getwd()
	return trace.NewBuild(calls, here), err
}
