package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/explain"
	"github.com/kernkiln/kernkiln/internal/rtc/command"
)

func init() { register(newExplainCommand) }

type explainOptions struct {
	logs               []string
	file, nvcc         string
	compare, all, json bool
}

func newExplainCommand() *cobra.Command {
	var o explainOptions
	cmd := &cobra.Command{
		Use:   "explain -- nvcc ARGS… | --log FILE | --compare 'CMD' 'CMD'",
		Short: "Say what a command compiles, what it writes where, and which flags do nothing",
		Long: "Say what an nvcc command compiles, for which GPUs, which files it leaves and where, which flags\n" +
			"do nothing or conflict, and what to change to get a .ptx or .cubin. It compiles nothing and\n" +
			"needs no toolkit; with one it also prints the stages. A log may be from make, ninja or Visual\n" +
			"Studio, or a compile_commands.json.",
		Example: `  kernkiln explain -- nvcc -c -arch=sm_90 --keep-dir tmp kernel.cu
  kernkiln explain --log build.log
  kernkiln explain --log build/compile_commands.json --file kernel.cu
  make -n | kernkiln explain --log -
  kernkiln explain --compare 'nvcc -c a.cu' 'nvcc -ptx -G a.cu'
  kernkiln explain --compare good.log bad.log
  kernkiln explain -- rtc -O3 --ptxas-options=-v -arch=sm_90`,
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.logs, "log", nil, "read commands from this `file`, or with - from the standard input")
	flags.StringVar(&o.file, "file", "", "only the commands whose source or output has this `name`")
	flags.BoolVar(&o.compare, "compare", false, "show how two commands differ; each is quoted text or a log")
	flags.BoolVar(&o.all, "all", false, "explain every command in full; with --compare, list every path and define")
	flags.BoolVar(&o.json, "json", false, "write JSON")
	flags.StringVar(&o.nvcc, "nvcc", "", "take the stages from this `compiler`")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; a command to explain goes after --, as in `kernkiln explain -- nvcc -c a.cu`", err)
	})
	return cmd
}

func (o *explainOptions) run(cmd *cobra.Command, args []string) error {
	if at := slices.Index(args, "rtc"); at == 0 || at == 1 && call.ProgramName(args[0]) == companion.Front {
		return o.explainRTC(cmd, append([]string{"--dryrun"}, args[at+1:]...))
	}
	if o.compare {
		return o.runComparison(cmd, args)
	}
	if len(o.logs)+len(args) == 0 {
		return errors.New("give a command after --, or a log with --log")
	}
	form := explain.Brief
	if o.json {
		form = explain.JSON
	} else if o.all {
		form = explain.Full
	}
	listing := explain.NewListing(cmd.OutOrStdout(), form)
	typed, err := explain.Typed(args, cmd.ArgsLenAtDash() == 0)
	if err != nil {
		return err
	} else if typed != nil {
		args = nil
	}
	if _, err := o.read(cmd, args, listing.Add); err != nil {
		return err
	}
	for _, in := range typed {
		listing.Add(in)
	}
	// With broken settings the dry run's directory is a temporary one.
	toolkit := explain.Toolkit{Compiler: o.nvcc}
	if cfg, err := config.Load(); err == nil {
		toolkit.CacheDir = cfg.Dir
	}
	return listing.Finish(cmd.Context(), toolkit)
}

func (o *explainOptions) explainRTC(cmd *cobra.Command, args []string) error {
	if o.json || o.compare {
		return errors.New("--json and --compare are for nvcc's commands, not rtc's")
	}
	if parsed, err := command.Parse(args); err == nil && parsed.Exec != nil {
		return errors.New("explain takes the options of one NVRTC compile, and runs no program; leave out --exec")
	}
	return runRTC(cmd, args)
}

// writeVersioned writes one value as JSON, beside the format's version.
func writeVersioned(out io.Writer, key string, value any) error {
	return writeJSON(out, map[string]any{"format": 1, key: value})
}

func (o *explainOptions) runComparison(cmd *cobra.Command, args []string) error {
	var pair []explain.Invocation
	counts, err := o.read(cmd, args, func(in explain.Invocation) { pair = append(pair, in) })
	if err != nil {
		return err
	}
	if len(counts) == 2 && len(pair) > 2 {
		return fmt.Errorf("--compare wants one command on each side, and found %d and %d; pick one with --file NAME", counts[0], counts[1])
	}
	if len(pair) != 2 {
		return fmt.Errorf("--compare wants two commands, each in quotes or in a log, and found %d", len(pair))
	}
	comparison := explain.Compare(explain.Explain(pair[0], nil), explain.Explain(pair[1], nil))
	if o.json {
		return writeVersioned(cmd.OutOrStdout(), "comparison", comparison)
	}
	return comparison.WriteText(cmd.OutOrStdout(), o.all)
}

// read gives found the commands of each log and argument, and returns how many each had.
func (o *explainOptions) read(cmd *cobra.Command, args []string, found func(explain.Invocation)) (counts []int, err error) {
	// Reading may wait on a terminal, and leaves nothing to clean up.
	defer context.AfterFunc(cmd.Context(), func() { os.Exit(errorStatus) })()
	sources := make([]explain.Source, len(o.logs))
	for i, path := range o.logs {
		sources[i] = explain.Log(path)
	}
	for i, arg := range args {
		sources = append(sources, explain.TextOrLog(arg, i+1))
	}
	for _, source := range sources {
		count, err := source.Read(o.file, found)
		if err != nil {
			return nil, err
		}
		counts = append(counts, count)
	}
	return counts, nil
}
