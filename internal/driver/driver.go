// Package driver takes a compile that the cache could not answer: it plans it and builds
// it in stages or, where it is not sure, runs the plain compiler in a private directory.
package driver

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/kernkiln/kernkiln/internal/build"
	"github.com/kernkiln/kernkiln/internal/call"
	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/config"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/remote"
	"github.com/kernkiln/kernkiln/internal/sched"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// driver is one call on its way.
type driver struct {
	build.Context
	record *journal.Record
	// cacheTrouble is said once, at the end.
	cacheTrouble error
}

// Compile runs one nvcc command, and returns its exit status. name is nvcc as the user spelled it.
func Compile(ctx context.Context, cfg *config.Config, name string, words []string) (int, error) {
	compiler, err := call.Locate(name)
	if err != nil {
		return 0, err
	}
	if err := call.NoteRunning(compiler); err != nil {
		return 0, err
	}
	c, err := call.New(cfg, compiler, words)
	if err != nil {
		return 0, err
	}
	d := &driver{Context: build.Context{Call: c, Console: build.NewConsole(os.Stdout, os.Stderr)}, record: c.NewRecord(journal.Built)}
	defer d.Console.Close()
	if d.Remote = remote.Open(ctx, cfg, c.Cache, d.Console.Say); !cfg.Audit && d.answerFromServer(ctx) {
		_ = c.Finish(d.record) // a cache that can only be read still hits
		return 0, nil
	}
	d.Watch = proc.Watch{
		Timeout: cfg.Timeout, MemoryLimit: cfg.MemoryLimit, Say: d.Console.Say,
		Advice: "kernkiln triage -- " + cmdline.JoinShell(append([]string{name}, words...)...),
	}
	if d.Work, err = workdir.New(cfg.Dir, d.otherPlaces()...); err != nil {
		return 0, err
	}
	defer func() { d.Work.Remove() }()
	d.cacheTrouble = d.Work.CacheError
	slots := filepath.Join(cfg.Dir, "slots")
	if d.Work.CacheError != nil {
		slots = filepath.Join(d.Work.Path, "slots")
	}
	d.Scheduler = sched.New(slots, cfg.Jobs, os.Getenv("MAKEFLAGS"))
	defer d.Scheduler.Close()

	compile := d.staged
	if call.IsHPC(name) {
		compile = d.declineHPC
	} else if cfg.Audit {
		compile = d.audited
	}
	status, err := compile(ctx)
	if unsupported, ok := errors.AsType[*plan.Unsupported](err); ok {
		status, err = d.plain(ctx, unsupported)
	}
	if d.record.Status = status; status != 0 && d.record.Outcome == journal.Built {
		d.record.Outcome = journal.Failed
	}
	d.finishWithServer(ctx)
	if trouble := c.Finish(d.record); d.cacheTrouble == nil {
		d.cacheTrouble = trouble
	}
	if d.cacheTrouble != nil && d.record.Reason != "query" {
		d.Console.Say("kernkiln: warning: results cannot be saved in the cache: " + d.cacheTrouble.Error())
	}
	return status, err
}

// otherPlaces are where to work if the cache directory will not do. The build owns both.
func (d *driver) otherPlaces() []string {
	if outputs := d.Call.Command.Outputs(); len(outputs) > 0 && outputs[0] != os.DevNull {
		return []string{filepath.Dir(outputs[0]), "."}
	}
	return []string{"."}
}

func (d *driver) staged(ctx context.Context) (int, error) {
	if err := d.checkPlaces(); err != nil {
		return 0, err
	}
	p, err := d.plan(ctx)
	if stopped, ok := errors.AsType[*plan.Stopped](err); ok {
		return stopped.Status, nil
	} else if err != nil {
		return 0, err
	}
	if err := p.Rewrite(); err != nil {
		return 0, err
	}
	return build.Run(ctx, d.Context, p, d.record)
}

func (d *driver) plan(ctx context.Context) (*plan.Plan, error) {
	if err := plan.Check(d.Call.Command); err != nil {
		return nil, err
	}
	// The dry run starts the host compiler, so it counts as a stage.
	slot, err := d.Scheduler.Acquire(ctx, sched.Request{})
	if err != nil {
		return nil, &plan.Stopped{Status: 1}
	}
	defer slot.Release()
	watch := d.Watch
	watch.Stage, watch.Subject = "nvcc's probe of the host compiler", strings.Join(d.Call.Command.Inputs(), " ")
	return plan.Make(ctx, d.Call.Compiler, d.Call.Command, d.Work, watch)
}
