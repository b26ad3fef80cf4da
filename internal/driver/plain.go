package driver

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/build"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/sched"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// checkPlaces leaves it to nvcc to complain of a missing file or directory, in its own words.
func (d *driver) checkPlaces() error {
	if runtime.GOOS != "linux" {
		return plan.Unsupportedf("platform", "stages run only on Linux")
	}
	for _, name := range []string{"DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"} {
		if os.Getenv(name) != "" {
			return plan.Unsupportedf("host-flag", "%s is set", name)
		}
	}
	command := d.Call.Command
	for _, input := range command.Inputs() {
		if info, err := os.Stat(input); input != "-" && (err != nil || !info.Mode().IsRegular()) {
			return plan.Unsupportedf("missing-file", "%s is not a file", input)
		}
	}
	written := slices.Concat(command.Outputs(), command.DependencyFiles())
	if command.Keeps() {
		written = append(written, command.KeepDir())
	}
	for _, path := range written {
		dir, _ := filepath.Split(path)
		if _, err := os.Stat(dir + "."); err != nil {
			return plan.Unsupportedf("missing-file", "there is no directory %s", dir)
		}
		if slices.ContainsFunc(command.Inputs(), func(input string) bool { return sameFile(input, path) }) {
			return plan.Unsupportedf("output-is-input", "%s", path)
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, missing := os.Stat(b)
	return err == nil && missing == nil && os.SameFile(first, second)
}

// plainMemory is a guess for a whole run of nvcc, whose stages cannot be seen.
const plainMemory = 512 << 20

// plain runs the compiler itself, with the call's own streams.
func (d *driver) plain(ctx context.Context, why *plan.Unsupported) (int, error) {
	d.record.Outcome, d.record.Reason, d.record.Detail = journal.Fallback, why.Reason, why.Detail
	if why.Reason == build.ReasonNoRoom && d.Work.CacheError == nil {
		if elsewhere, err := workdir.New("", d.otherPlaces()...); err == nil {
			d.Work.Remove()
			d.Work, d.cacheTrouble = elsewhere, why
		}
	}
	watch := d.Watch
	watch.Driver, watch.Stage, watch.Subject = true, filepath.Base(d.Call.Compiler), strings.Join(d.Call.Command.Inputs(), " ")
	watch.Foreground = d.Call.Command.ReadsStdin()
	if why.Reason != "query" && !watch.Foreground {
		slot, err := d.Scheduler.Acquire(ctx, sched.Request{Memory: plainMemory})
		if err != nil {
			return 1, nil
		}
		watch.Started = slot.Started
		defer slot.Release()
	}
	run := func(words []string, stdout, stderr io.Writer) (proc.Result, error) {
		cmd := exec.Command(d.Call.Compiler, words...)
		cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = d.Work.Environ(os.Environ()), os.Stdin, stdout, stderr
		if d.Call.Command.Links() && d.Call.Command.Has("dlink-time-opt", "lto") {
			cmd.Env = append(cmd.Env, d.Work.ShortTemp())
		}
		result, err := proc.Run(ctx, cmd, watch)
		if result.Ended != 0 || result.Signal != 0 {
			d.removeUnfinished()
		}
		return result, err
	}
	if why.Reason == reasonHPC && !watch.Foreground {
		return d.compileHPC(run)
	}
	result, err := run(d.Call.Words, os.Stdout, os.Stderr)
	return result.Status, err
}

// removeUnfinished removes the outputs that a compiler was writing when it was ended.
func (d *driver) removeUnfinished() {
	for _, path := range d.Call.Command.Outputs() {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && !info.ModTime().Before(d.Call.Began) {
			os.Remove(path)
		}
	}
}
