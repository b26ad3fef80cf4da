package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/report"
	"github.com/kernkiln/kernkiln/internal/rtc"
	"github.com/kernkiln/kernkiln/internal/rtc/dropin"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

func init() { register(newRTCCommand) }

func newRTCCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rtc FILE OPTIONS… -o OUT | --exec -- PROGRAM ARGS…",
		Short: "Compile with NVRTC, or give a program that uses it a cache",
		Long: "Compile a file to PTX, a cubin or LTO-IR with NVRTC, which needs no nvcc and no GPU. OPTIONS are\n" +
			"nvcc's or NVRTC's, in any spelling. With --exec, run a program that uses NVRTC, and give it the\n" +
			"same translation of options and the same cache.",
		Example: `  kernkiln rtc kernel.cu -arch=sm_90 --ptxas-options=-v -o kernel.cubin
  kernkiln rtc kernel.cu -arch=compute_90 -O3 -o kernel.ptx --report
  kernkiln rtc scale.cu -arch=sm_90 --name 'scale<float>' -o scale.cubin
  kernkiln rtc --exec --report -- python train.py`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE:                  runRTC,
	}
	// These are for the help. rtc.ParseCommand reads them, among options that cobra would reject.
	flags := cmd.Flags()
	flags.StringP("output-file", "o", "", "write this `file`; .ptx, .cubin, .ltoir or .optixir chooses the kind")
	flags.String("name", "", "instantiate this `expression` and print its lowered name; repeatable")
	flags.Bool("report", false, "print each kernel's registers, spills and occupancy")
	flags.Bool("json", false, "print that report as JSON")
	flags.Bool("dryrun", false, "say how the options are translated, and compile nothing")
	flags.Bool("exec", false, "run the program after -- with kernkiln in the place of libnvrtc")
	flags.String("record", "", "with --exec, keep a cubin of all that was compiled in this `directory`")
	return cmd
}

type rtcRun struct {
	*rtc.Command
	cmd      *cobra.Command
	settings *config.Config
	compiler *rtc.Compiler
}

func runRTC(cmd *cobra.Command, args []string) error {
	command, err := rtc.ParseCommand(args)
	if err != nil {
		return err
	}
	if command.Help {
		return cmd.Help()
	}
	settings, err := config.Load()
	if err != nil {
		return err
	}
	worker, err := companion.Path(rtc.WorkerProgram)
	if err != nil {
		return err
	}
	r := rtcRun{command, cmd, settings, rtc.New(settings, worker)}
	r.compiler.Warn = func(line string) { cmd.PrintErrln(line) }
	defer func() {
		if err := r.compiler.Close(); err != nil {
			cmd.PrintErrln("kernkiln: the cache could not be written:", err)
		}
	}()
	switch {
	case command.Exec != nil:
		return r.exec()
	case command.DryRun:
		return r.dryRun()
	}
	r.compiler.Advice = "kernkiln triage -- kernkiln rtc"
	for _, arg := range args {
		quoted, _ := syntax.Quote(arg, syntax.LangBash) // fails only on a NUL, which no argument holds
		r.compiler.Advice += " " + quoted
	}
	err = r.compile()
	if stopped, ok := errors.AsType[*rtc.Stopped](err); ok {
		cmd.PrintErrln("kernkiln:", stopped.Reason)
		return exitStatus(stopped.Status)
	} else if errors.Is(err, context.Canceled) {
		return exitStatus(128 + syscall.SIGINT)
	}
	return err
}

func (r rtcRun) dryRun() error {
	release, err := r.compiler.Release(r.cmd.Context())
	if err != nil {
		return err
	}
	translation, err := options.Translate(r.Options, release)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(r.cmd.OutOrStdout(), translation)
	return err
}

func (r rtcRun) readProgram() (program rtc.Program, err error) {
	program = rtc.Program{Options: r.Options, Expressions: r.Expressions, OutputPath: r.Output}
	file := os.Stdin
	if r.Source != "-" {
		if file, err = os.Open(r.Source); err != nil {
			return program, err
		}
		defer file.Close()
		program.Name = r.Source
	}
	source, _ := file.Stat()
	if output, err := os.Stat(r.Output); err == nil && output.Mode().IsRegular() && os.SameFile(source, output) {
		return program, fmt.Errorf("-o %s would overwrite the source", r.Output)
	}
	text, err := io.ReadAll(io.LimitReader(file, rtc.MaxProgramSize+1))
	if err != nil {
		return program, err
	}
	program.Source = string(text)
	program.Dir, err = os.Getwd()
	return program, err
}

func (r rtcRun) compile() error {
	program, err := r.readProgram()
	if err != nil {
		return err
	}
	result, err := r.compiler.Compile(r.cmd.Context(), program, r.Report)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		r.cmd.PrintErrln("kernkiln: note:", note)
	}
	if result.Log != "" {
		r.cmd.PrintErrln(strings.TrimSuffix(result.Log, "\n"))
	}
	if result.Status != 0 {
		return exitStatus(1)
	}
	if err := r.write(result); err != nil {
		return err
	}
	names := r.cmd.OutOrStdout()
	if r.JSON {
		names = r.cmd.ErrOrStderr()
	}
	for _, expression := range r.Expressions {
		fmt.Fprintf(names, "%s\t%s\n", expression, result.Lowered[expression])
	}
	return r.printReport(r.cmd.OutOrStdout(), result.Report)
}

// write names the output after the source, as nvcc does, unless only a report is wanted.
func (r rtcRun) write(result *rtc.Result) error {
	data := result.Outputs[result.Kind]
	kind, named := r.NamedKind()
	switch {
	case r.Output == "" && (r.Report || data == nil):
		return nil
	case named && kind != result.Kind && (result.Kind == options.LTOIR || result.Kind == options.OptiXIR):
		return fmt.Errorf("these options give %s and no %s; name the output .%[1]s", result.Kind, kind)
	case data == nil:
		return fmt.Errorf("NVRTC made no %s with these options", result.Kind)
	case r.Output == "-" || r.Output == "" && r.Source == "-":
		_, err := r.cmd.OutOrStdout().Write(data)
		return err
	}
	return atomicfile.Write(cmp.Or(r.Output, cmdline.Stem(r.Source)+"."+string(result.Kind)), data, 0o666)
}

func (r rtcRun) printReport(out io.Writer, kernels *report.Report) error {
	if kernels == nil {
		return nil
	}
	if len(kernels.Kernels) == 0 {
		r.cmd.PrintErrln("kernkiln: no kernels were compiled; a template needs a name expression or an instantiation")
	}
	kernels.SortBy(nil)
	if r.JSON {
		return kernels.WriteJSON(out)
	}
	return kernels.WriteTable(out, (&reportOptions{}).tableWidth())
}

func (r rtcRun) exec() (err error) {
	record := &dropin.Record{Dir: r.Record, Keep: r.Report}
	if r.Record != "" {
		err = os.MkdirAll(r.Record, 0o777)
	} else if r.settings.Dir != "" {
		record.Dir, record.Replace = filepath.Join(r.settings.Dir, "rtc", "last"), true
	}
	session := dropin.Session{
		Compiler: r.compiler, CacheDir: r.settings.Dir, Record: record.Add, Assemble: r.Report || r.Record != "",
		Warn: func(err error) { r.cmd.PrintErrln("kernkiln:", err) },
	}
	if r.settings.NVRTC != "" && err == nil {
		session.Library, err = rtc.FindLibrary(r.settings.NVRTC)
	}
	if err != nil {
		return err
	}
	status, err := session.Run(r.Exec)
	if err != nil {
		return err
	}
	if r.Record != "" {
		err = record.Err()
	}
	if r.Report && err == nil {
		var kernels *report.Report
		if kernels, err = record.Report(context.WithoutCancel(r.cmd.Context())); err == nil {
			err = r.printReport(r.cmd.OutOrStdout(), kernels)
		}
	}
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}
