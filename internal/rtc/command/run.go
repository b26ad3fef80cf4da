package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/report"
	"github.com/kernkiln/kernkiln/internal/rtc"
	"github.com/kernkiln/kernkiln/internal/rtc/dropin"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

// exitStatus ends a run that has already said what there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Run does what the command says, on the standard streams, and returns its exit status.
func (c *Command) Run() int {
	err := c.run()
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	} else if err == nil {
		return 0
	} else if errors.Is(err, context.Canceled) {
		return 128 + int(syscall.SIGINT)
	}
	if stopped, ok := errors.AsType[*rtc.Stopped](err); ok {
		fmt.Fprintln(os.Stderr, "kernkiln:", stopped.Reason)
		return stopped.Status
	}
	fmt.Fprintln(os.Stderr, "kernkiln:", err)
	return 2
}

type run struct {
	*Command
	settings *config.Config
	compiler *rtc.Compiler
}

func (c *Command) run() error {
	settings, err := config.Load()
	if err != nil {
		return err
	}
	worker, err := companion.Path(rtc.WorkerProgram)
	if err != nil {
		return err
	}
	r := run{c, settings, rtc.New(settings, worker)}
	r.compiler.Warn = func(line string) { fmt.Fprintln(os.Stderr, line) }
	defer func() {
		if err := r.compiler.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "kernkiln: the cache could not be written:", err)
		}
	}()
	switch {
	case c.Exec != nil:
		return r.exec()
	case c.DryRun:
		return r.dryRun()
	}
	r.compiler.Advice = "kernkiln triage -- kernkiln rtc " + cmdline.JoinShell(c.args...)
	return r.compile()
}

func (r run) dryRun() error {
	release, err := r.compiler.Release(context.Background())
	if err != nil {
		return err
	}
	translation, err := options.Translate(r.Options, release)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(os.Stdout, translation)
	return err
}

func (r run) readProgram() (program rtc.Program, err error) {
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

func (r run) compile() error {
	program, err := r.readProgram()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	result, err := r.compiler.Compile(ctx, program, r.Report)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		fmt.Fprintln(os.Stderr, "kernkiln: note:", note)
	}
	if result.Log != "" {
		fmt.Fprintln(os.Stderr, strings.TrimSuffix(result.Log, "\n"))
	}
	if result.Status != 0 {
		return exitStatus(1)
	}
	if err := r.write(result); err != nil {
		return err
	}
	names := os.Stdout
	if r.JSON {
		names = os.Stderr
	}
	for _, expression := range r.Expressions {
		fmt.Fprintf(names, "%s\t%s\n", expression, result.Lowered[expression])
	}
	return r.printReport(result.Report)
}

// write names the output after the source, as nvcc does, unless only a report is wanted.
func (r run) write(result *rtc.Result) error {
	data := result.Outputs[result.Kind]
	kind, named := r.namedKind()
	switch {
	case r.Output == "" && (r.Report || data == nil):
		return nil
	case named && kind != result.Kind && (result.Kind == options.LTOIR || result.Kind == options.OptiXIR):
		return fmt.Errorf("these options give %s and no %s; name the output .%[1]s", result.Kind, kind)
	case data == nil:
		return fmt.Errorf("NVRTC made no %s with these options", result.Kind)
	case r.Output == "-" || r.Output == "" && r.Source == "-":
		_, err := os.Stdout.Write(data)
		return err
	}
	return atomicfile.Write(cmp.Or(r.Output, cmdline.Stem(r.Source)+"."+string(result.Kind)), data, 0o666)
}

func (r run) printReport(kernels *report.Report) error {
	if kernels == nil {
		return nil
	}
	if len(kernels.Kernels) == 0 {
		fmt.Fprintln(os.Stderr, "kernkiln: no kernels were compiled; a template needs a name expression or an instantiation")
	}
	kernels.SortBy(nil)
	if r.JSON {
		return kernels.WriteJSON(os.Stdout)
	}
	return kernels.WriteTable(os.Stdout, report.TerminalWidth())
}

func (r run) exec() (err error) {
	record := &dropin.Record{Dir: r.Record, Keep: r.Report}
	if r.Record != "" {
		err = os.MkdirAll(r.Record, 0o777)
	} else if r.settings.Dir != "" {
		record.Dir, record.Replace = filepath.Join(r.settings.Dir, "rtc", "last"), true
	}
	session := dropin.Session{
		Compiler: r.compiler, CacheDir: r.settings.Dir, Record: record.Add, Assemble: r.Report || r.Record != "",
		Warn: func(err error) { fmt.Fprintln(os.Stderr, "kernkiln:", err) },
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
		if kernels, err = record.Report(context.Background()); err == nil {
			err = r.printReport(kernels)
		}
	}
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}
