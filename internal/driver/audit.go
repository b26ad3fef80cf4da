package driver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/audit"
	"github.com/kernkiln/kernkiln/internal/build"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/sched"
)

// audited makes the outputs as any call would, and keeps them only if they match plain nvcc's.
// The front leaves hits to it, since a hit needs an audit as much as a build does.
func (d *driver) audited(ctx context.Context) (int, error) {
	if record, hit := d.Call.Answer(os.Stdout, os.Stderr); hit {
		d.record = record
	} else if !d.answerFromServer(ctx) {
		if status, err := d.staged(ctx); status != 0 || err != nil {
			return status, err
		}
	}
	err := d.compareWithPlain(ctx)
	if err == nil {
		return 0, nil
	}
	for _, path := range slices.Concat(d.Call.Command.Outputs(), d.Call.Command.DependencyFiles()) {
		if info, missing := os.Lstat(path); missing == nil && info.Mode().IsRegular() {
			os.Remove(path)
		}
	}
	d.record.Outcome = journal.Failed
	if stopped, ok := errors.AsType[*plan.Stopped](err); ok {
		return stopped.Status, nil
	}
	d.Console.Say("kernkiln: audit: " + err.Error() + "\nThe output has been removed. Until `kernkiln cache clear`, a call without the audit may be given it again.")
	return 1, nil
}

func (d *driver) compareWithPlain(ctx context.Context) error {
	dir, err := os.MkdirTemp(d.Work.Path, "")
	if err != nil {
		return err
	}
	reference := audit.Plan(d.Call.Command, dir, d.Work.Environ(os.Environ()), build.PrefixMaps(d.Call))
	slot, err := d.Scheduler.Acquire(ctx, sched.Request{Memory: plainMemory})
	if err != nil {
		return &plan.Stopped{Status: 1}
	}
	defer slot.Release()
	var said bytes.Buffer
	cmd := exec.Command(d.Call.Compiler, reference.Words...)
	cmd.Env, cmd.Stdout, cmd.Stderr = reference.Env, &said, &said
	watch := d.Watch
	watch.Started = slot.Started
	watch.Driver, watch.Stage, watch.Subject = true, "the audit's nvcc", strings.Join(d.Call.Command.Inputs(), " ")
	switch result, err := proc.Run(ctx, cmd, watch); {
	case err != nil:
		return err
	case result.Ended != 0:
		return &plan.Stopped{Status: result.Status}
	case result.Status != 0:
		return fmt.Errorf("plain nvcc fails with status %d where kernkiln succeeded:\n%s", result.Status, bytes.TrimSpace(said.Bytes()))
	}
	return reference.Compare()
}
