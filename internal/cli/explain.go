package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/explain"
	"github.com/kernkiln/kernkiln/internal/rtc"
)

func init() { register(newExplainCommand) }

type explainOptions struct {
	logs               []string
	file, nvcc         string
	compare, all, json bool
}

// fullExplanations is how many commands are explained in full before an overview takes over.
const fullExplanations = 3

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
	// Reading may wait on a terminal, and leaves nothing to clean up.
	stopExit := context.AfterFunc(cmd.Context(), func() { os.Exit(errorStatus) })
	groups, err := o.read(cmd, args)
	if stopExit(); err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if o.compare {
		return o.writeComparison(out, groups)
	}
	invocations := slices.Concat(groups...)
	if len(invocations) == 0 {
		return errors.New("give a command after --, or a log with --log")
	}
	// With broken settings the dry run's directory is a temporary one.
	toolkit := explain.Toolkit{Compiler: o.nvcc}
	if cfg, err := config.Load(); err == nil {
		toolkit.CacheDir = cfg.Dir
	}
	few := len(invocations) <= fullExplanations
	explanations := make([]*explain.Explanation, len(invocations))
	for i, invocation := range invocations {
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		var graph *explain.Graph
		if few {
			if graph, err = toolkit.Plan(cmd.Context(), invocation); err != nil && !errors.Is(err, explain.ErrNoToolkit) {
				return err
			}
		}
		explanations[i] = explain.Explain(invocation, graph)
	}
	switch {
	case o.json:
		return writeVersioned(out, "commands", explanations)
	case !few && !o.all:
		return explain.WriteOverview(out, explanations)
	case errors.Is(err, explain.ErrNoToolkit):
		defer fmt.Fprintln(out, "\nNo nvcc was found, so the stages are not shown; --nvcc names one.")
	}
	return explain.WriteText(out, explanations)
}

func (o *explainOptions) explainRTC(cmd *cobra.Command, args []string) error {
	if o.json || o.compare {
		return errors.New("--json and --compare are for nvcc's commands, not rtc's")
	}
	if command, err := rtc.ParseCommand(args); err == nil && command.Exec != nil {
		return errors.New("explain takes the options of one NVRTC compile, and runs no program; leave out --exec")
	}
	return runRTC(cmd, args)
}

// writeVersioned writes one value as JSON, beside the format's version.
func writeVersioned(out io.Writer, key string, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string]any{"format": 1, key: value})
}

func (o *explainOptions) writeComparison(out io.Writer, groups [][]explain.Invocation) error {
	if len(groups) == 2 && len(groups[0])+len(groups[1]) > 2 {
		return fmt.Errorf("--compare wants one command on each side, and found %d and %d; pick one with --file NAME", len(groups[0]), len(groups[1]))
	}
	pair := slices.Concat(groups...)
	if len(pair) != 2 {
		return fmt.Errorf("--compare wants two commands, each in quotes or in a log, and found %d", len(pair))
	}
	comparison := explain.Compare(explain.Explain(pair[0], nil), explain.Explain(pair[1], nil))
	if o.json {
		return writeVersioned(out, "comparison", comparison)
	}
	return comparison.WriteText(out, o.all)
}

// read returns the commands of each log and argument.
func (o *explainOptions) read(cmd *cobra.Command, args []string) (groups [][]explain.Invocation, err error) {
	add := func(name string, found []explain.Invocation, err error) error {
		if err == nil && len(found) == 0 {
			return fmt.Errorf("there is no nvcc command in %s; a build prints its commands with `make VERBOSE=1`, `ninja -v` or `msbuild /v:n`", name)
		}
		if total := len(found); err == nil && o.file != "" {
			if found = slices.DeleteFunc(found, func(in explain.Invocation) bool { return !in.Mentions(o.file) }); len(found) == 0 {
				return fmt.Errorf("no nvcc command in %s, of %d, reads or writes %s", name, total, o.file)
			}
		}
		groups = append(groups, found)
		return err
	}
	for _, path := range o.logs {
		found, err := readLog(cmd, path)
		if err = add(path, found, err); err != nil {
			return nil, err
		}
	}
	if in, ok := explain.FromWords(args); ok && !o.compare && !strings.ContainsAny(args[0], "\n\"") && (len(args) > 1 || !strings.Contains(args[0], " -")) {
		in.Local = !in.Windows || runtime.GOOS == "windows"
		in.Windows = in.Windows || runtime.GOOS == "windows"
		return append(groups, []explain.Invocation{in}), nil
	} else if !ok && !o.compare && len(args) > 1 && cmd.ArgsLenAtDash() == 0 {
		// A pasted line that the shell has split may still hold a command, after a prompt and with its quotes.
		found, _ := explain.Read("the command", strings.NewReader(strings.Join(args, " ")))
		if len(found) == 0 {
			return nil, fmt.Errorf("explain reads the commands of nvcc and rtc, and this one runs %s", args[0])
		}
		return append(groups, found), nil
	}
	for i, arg := range args {
		name := fmt.Sprintf("argument %d", i+1)
		found, err := explain.Read(name, strings.NewReader(arg))
		if _, missing := os.Stat(arg); missing == nil || !strings.ContainsAny(arg, " \n") {
			name = arg
			found, err = readLog(cmd, arg)
		}
		if err = add(name, found, err); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

// readLog takes a build directory for its compile_commands.json.
func readLog(cmd *cobra.Command, path string) ([]explain.Invocation, error) {
	if path == "-" {
		return explain.Read("the standard input", cmd.InOrStdin())
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "compile_commands.json")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return explain.Read(path, file)
}
